title: Fix the price
goal: The price should be 2.
nodes:
  triage:
    role: reader
    goal: Say whether this is a small fix or needs a rewrite, and why.
    output: {size: small | large, reason: text}
  patch:
    goal: Change only the wrong value.
    when: {triage.size: small}
    needs: {triage: [output.reason]}
    writes: [app.py]
    checks: [{file: app.py, contains: PRICE = 2}]
  rewrite:
    goal: Rewrite the module.
    when: {triage.size: large}
    writes: [app.py]
    checks: [{file: app.py, contains: PRICE = 2}]
  noted:
    needs: {patch: [change], rewrite: [change]}
    checks: [{file: README.md, contains: PRICE}]
  note:
    goal: Mention PRICE in the README.
    when: {noted: fail}
    writes: [README.md]
    checks: [{file: README.md, contains: PRICE}]
checks:
  - run: python3 -m tests.test_app
