// incr.cjs PORT DEPTH SECONDS: prints how many IDs a second ioredis fetches on one connection.

const Redis = require("ioredis");

/** @type {(client: Redis, depth: number) => Promise<number[]>} */
async function fetchIds(client, depth) {
  if (depth === 1) return [await client.incr("order")];
  const pipeline = client.pipeline();
  for (let i = 0; i < depth; i++) pipeline.incr("order");
  return (await pipeline.exec()).map(([error, id]) => error ?? id);
}

/** @type {(client: Redis, depth: number, seconds: number) => Promise<number>} */
async function rate(client, depth, seconds) {
  const first = await client.incr("order");
  const start = performance.now();
  let last = first;
  while (performance.now() - start < seconds * 1000) {
    for (const id of await fetchIds(client, depth)) {
      if (id !== last + 1) throw new Error(`${id} came after ${last}`);
      last = id;
    }
  }
  return ((last - first) * 1000) / (performance.now() - start);
}

/** @type {(port: number, depth: number, seconds: number) => Promise<void>} */
async function main(port, depth, seconds) {
  const client = new Redis(port, "127.0.0.1");
  // The first run lets the compiler optimise.
  await rate(client, depth, seconds / 2);
  console.log(`ioredis,${await rate(client, depth, seconds)}`);
  client.disconnect();
}

main(...process.argv.slice(2).map(Number));
