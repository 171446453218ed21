// JavaScript's cluster client. programs.rs describes the protocol.
import { setTimeout } from "node:timers/promises";
import Redis from "ioredis";

const client = new Redis.Cluster([`redis://${process.env.SEED}`]).on("error", () => {});
for (let turn = 0; ; turn++) {
  const tag = `ioredis-${turn % process.env.TAGS}`;
  try {
    console.log(`${tag} returned ${await client.incr(tag)}`);
  } catch (error) {
    console.log(`${tag} failed ${error}`);
  }
  await setTimeout(Number(process.env.PAUSE_MS));
}
