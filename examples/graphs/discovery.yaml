title: Resolve the TODOs
goal: Leave no TODO in notes/.
nodes:
  find:
    role: reader
    goal: List the files in notes/ that have a TODO.
    output: {files: [path]}
  fix:
    each: find.files
    repeat: true
    goal: Resolve the TODO in your file.
    writes: [notes/]
    checks: [{run: '! grep TODO "$SAYSO_ITEM"'}]
checks:
  - run: '! grep -r TODO notes'
limits: {waves: 2, workers: 12}
