import assert from "node:assert/strict";
import Redis from "ioredis";

const idgen = new Redis(process.env.URL);
const run = async (queue) => (await queue.exec()).map(([error, reply]) => error ?? reply);

assert.equal(await idgen.incr("order"), 1);
const pipeline = idgen.pipeline().incr("order").call("IDGEN.SEG", "order", 2);
assert.deepEqual(await run(pipeline), [2, [3, 4]]);
assert.deepEqual(await run(idgen.multi().incr("order").call("IDGEN.SEG", "order", 2)), [5, [6, 7]]);
await assert.rejects(idgen.del("order"), /twice/);

for (const layout of ["standard", "js"]) {
  const singly = idgen.pipeline(Array(4096).fill(["call", "IDGEN.SNOW", layout]));
  assert.equal(new Set(await run(singly)).size, 4096);
  assert.equal(new Set(await idgen.call("IDGEN.SNOW", layout, 4096)).size, 4096);
}

// Without their type changed to a string, these would be rounded to a few numbers.
await idgen.set("large", "900000000000000000");
const large = await Promise.all(Array.from({ length: 100 }, () => idgen.incr("large")));
assert.deepEqual(large, Array.from(large.keys(), (at) => `${900000000000000001n + BigInt(at)}`));
const script = "return redis.call('incr', KEYS[1])";
assert.equal(await idgen.eval(script, 1, "large"), "900000000000000101");
await idgen.quit();
