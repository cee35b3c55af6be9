title: Read the price from the environment
goal: Let PRICE be set by an environment variable.
nodes:
  code:
    goal: Read PRICE from the environment, with a default of 1.
    writes: [app.py]
    checks: [{run: python3 -m tests.test_app}]
checks:
  - run: PRICE=2 python3 -m tests.test_app
audits:
  security: grep -n eval app.py
  quality: []
limits: {rounds: 2}
