"""Python's cluster client. programs.rs describes the protocol."""

import itertools
import os
import time

from redis.cluster import RedisCluster

client = RedisCluster.from_url("redis://" + os.environ["SEED"])
assert int(client.execute_command("IDGEN.SNOW", target_nodes=RedisCluster.RANDOM)) > 0
for number in itertools.cycle(range(int(os.environ["TAGS"]))):
    tag = f"redis-py-{number}"
    try:
        outcome = f"returned {client.incr(tag)}"
    except Exception as error:
        outcome = f"failed {error!r}"
    print(tag, outcome, flush=True)
    time.sleep(int(os.environ["PAUSE_MS"]) / 1000)
