import assert from "node:assert/strict";
import { test } from "node:test";

import { addDefaults, getDiscountPercent, getTotalCents } from "../src/cart.js";

test("the total counts every item", () => {
  assert.equal(getTotalCents([{ cents: 250, count: 2 }, addDefaults({ cents: 99 })]), 599);
});

test("only a member has a discount", () => {
  assert.deepEqual([{ isMember: true }, {}, null].map(getDiscountPercent), [10, 0, 0]);
});
