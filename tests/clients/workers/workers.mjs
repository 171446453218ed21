// JavaScript's counters. mod.rs describes the protocol.
import { setTimeout } from "node:timers/promises";
import Redis from "ioredis";
import { createClient } from "redis";

// Without a listener, a lost connection would end the process.
const cases = {
  ioredis: async (url) => new Redis(url).on("error", () => {}),
  "node-redis": (url) => createClient({ url }).on("error", () => {}).connect(),
};

for (const [name, connect] of Object.entries(cases)) {
  process.env.WORKERS.split(" ").forEach(async (target, worker) => {
    const [prefix, url] = target.split("@");
    const client = await connect(url);
    for (;;) {
      try {
        console.log(`${name} ${worker} returned ${await client.incr(`${prefix}:${name}`)}`);
      } catch (error) {
        console.log(`${name} ${worker} failed ${error}`);
      }
      await setTimeout(Number(process.env.PAUSE_MS));
    }
  });
}
