version: 1
goal: Show a customer the total of their cart
tasks:
  - id: total
    assignee: backend
    priority: high
    title: Add up a cart
    description: Export total(items) from src/total.js. An item is { cents, quantity }.
    acceptance:
      - total gives the sum of cents times quantity, and 0 for an empty cart
      - test/total.test.js covers both
    metadata: { paths: [src/total.js, test/total.test.js] }
  - id: badge
    assignee: frontend
    title: Render the cart badge
    description: Export badge(name, cents) from src/badge.js. It gives HTML, and uses src/money.js.
    acceptance:
      - The badge shows the customer's name and the formatted amount
      - A name cannot inject HTML
    metadata: { paths: [src/badge.js, test/badge.test.js] }
  - id: guide
    assignee: docs
    title: Document the cart
    dependsOn: [total, badge]
    acceptance:
      - docs/cart.md shows total and badge used together
    metadata: { paths: [docs/cart.md] }
