import assert from "node:assert/strict";
import { createClient } from "redis";

const idgen = await createClient({ url: process.env.URL }).connect();
const batch = ["IDGEN.SEG", "order", "2"];

assert.equal(await idgen.incr("order"), 1);
assert.deepEqual(await Promise.all([idgen.incr("order"), idgen.sendCommand(batch)]), [2, [3, 4]]);
assert.deepEqual(await idgen.multi().incr("order").addCommand(batch).exec(), [5, [6, 7]]);
await assert.rejects(idgen.del("order"), /twice/);

for (const layout of ["standard", "js"]) {
  const singly = Array.from({ length: 4096 }, () => idgen.sendCommand(["IDGEN.SNOW", layout]));
  assert.equal(new Set(await Promise.all(singly)).size, 4096);
  assert.equal(new Set(await idgen.sendCommand(["IDGEN.SNOW", layout, "4096"])).size, 4096);
}

// Without their type changed to a string, these would be rounded to a few numbers.
await idgen.set("large", "900000000000000000");
const large = await Promise.all(Array.from({ length: 100 }, () => idgen.incr("large")));
assert.deepEqual(large, Array.from(large.keys(), (at) => `${900000000000000001n + BigInt(at)}`));
const script = "return redis.call('incr', KEYS[1])";
assert.equal(await idgen.eval(script, { keys: ["large"] }), "900000000000000101");
await idgen.close();
