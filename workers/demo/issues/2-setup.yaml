title: Document local setup
label: docs
goal: Add a setup section to the README that says how to run the shop and its tests.
writes: [README.md]
checks:
  - run: python3 -m unittest
  - {file: README.md, contains: [python3 -m shop, python3 -m unittest]}
limits: {attempts: 3, time: 10m}
then:
  - push: {branch: agent/docs-setup}
