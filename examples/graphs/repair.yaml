title: Raise the price and its limit
goal: Raise the price, and add a limit that it stays within.
nodes:
  price:
    goal: Raise PRICE.
    writes: [app.py]
    checks: [{run: python3 -m tests.test_app}]
  limit:
    goal: Add limit.py, which asserts that PRICE is within a limit.
    writes: [limit.py]
    checks: [{run: python3 limit.py}]
  docs:
    goal: Give the limit in the README.
    needs: {limit: [limit.py]}
    writes: [README.md]
    checks: [{file: README.md, contains: limit}]
checks:
  - run: python3 limit.py
owner: price
limits: {retries: 2}
