import assert from "node:assert/strict";
import test from "node:test";
import { money } from "../src/money.js";

test("formats cents", () => assert.equal(money(1250), "$12.50"));
