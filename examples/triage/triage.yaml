automatic: true
sources:
  - name: format
    check: ruff format --check .
    title: Format the code
    category: formatting
    writes: ["*.py", tests/]
  - name: spelling
    list: scripts/list-typos
    reproduce: codespell "$SAYSO_FINDING"
    category: docs
    writes: [docs/, README.md]
forbid: [shop/prices.py]
