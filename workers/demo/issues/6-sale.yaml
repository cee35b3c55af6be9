title: Get ready for the sale
label: app
goal: Cap ordinary discounts at 50%, and sell clearance items at 70% off.
nodes:
  cap:
    title: Cap discounts
    goal: No ordinary discount may go past 50%.
    writes: [shop/prices.py, tests/test_cap.py]
    checks: [{run: python3 -m unittest}]
  clearance:
    title: Price clearance items
    goal: Add clearance(cents), which takes 70% off.
    writes: [shop/clearance.py, tests/test_clearance.py]
    checks: [{run: python3 -m unittest}]
  docs:
    title: Document the cap
    goal: Say in the README where discounts stop.
    needs: {cap: [shop/prices.py]}
    writes: [README.md]
    checks: [{file: README.md, contains: 50%}]
checks:
  - run: python3 -m unittest
then:
  - push: {branch: agent/sale}
