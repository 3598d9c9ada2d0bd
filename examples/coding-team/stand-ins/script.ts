// What each stand-in does, turn by turn. The first total fails its own test, and the first badge fails its review.
const totalTest = `import assert from "node:assert/strict";
import test from "node:test";
import { total } from "../src/total.js";

test("counts quantities", () => assert.equal(total([{ cents: 250, quantity: 2 }]), 500));
test("an empty cart costs nothing", () => assert.equal(total([]), 0));
`;
const total = (price: string): string =>
  `export const total = (items) => items.reduce((sum, item) => sum + ${price}, 0);\n`;
const badge = (name: string): string => `import { money } from "./money.js";

export const badge = (name, cents) => \`<span>\${${name}}: \${money(cents)}</span>\`;
`;

export const script = {
  total: {
    work: [
      { write: { "src/total.js": total("item.cents"), "test/total.test.js": totalTest }, note: "total() gives cents." },
      { write: { "src/total.js": total("item.cents * item.quantity") }, summary: "total now counts quantities." },
    ],
  },
  badge: {
    work: [
      { write: { "src/badge.js": badge("name") } },
      {
        write: { "src/badge.js": badge('name.replaceAll("&", "&amp;").replaceAll("<", "&lt;")') },
        summary: "The name is escaped.",
      },
    ],
    review: [{ issues: ["src/badge.js:3 puts the name into HTML unescaped."], fix: "Escape the name." }, {}],
  },
  guide: { work: [{ write: { "docs/cart.md": "# The cart\n\n`badge(name, total(items))` renders a cart.\n" } }] },
};
