title: Add a basket
goal: Add a basket, and document it.
nodes:
  backend:
    nodes:
      model:
        goal: Add basket/model.py.
        writes: [basket/model.py]
        checks: [{run: python3 -m basket.model}]
      total:
        goal: Add basket/total.py.
        writes: [basket/total.py]
        checks: [{run: python3 -m basket.total}]
    checks:
      - run: python3 -c 'import basket.model, basket.total'
    audits: [inputs]
  docs:
    goal: Document the basket.
    needs: {backend: [change]}
    writes: [README.md]
    checks: [{file: README.md, contains: basket}]
checks:
  - run: python3 -m tests.test_app
