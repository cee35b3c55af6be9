title: Write the price guide
goal: Explain the shop's prices, from facts that have been checked.
nodes:
  facts:
    role: researcher
    goal: Find out what the shop charges, and why.
  guide:
    goal: Write GUIDE.md from the claims.
    needs: {facts: [claims]}
    writes: [GUIDE.md]
    checks: [{judge: It states nothing that is not in the claims.}]
checks:
  - file: GUIDE.md
