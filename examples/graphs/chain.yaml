title: Publish the price
goal: Give the price an API, and a page that shows it.
nodes:
  api:
    goal: Describe GET /price in api/openapi.json.
    writes: [api/]
    checks: [{file: api/openapi.json, contains: /price}]
  page:
    goal: Add a page that calls the API.
    needs: {api: [api/openapi.json]}
    writes: [web/]
    checks: [{run: grep -r /price web}]
checks:
  - run: python3 -m tests.test_app
