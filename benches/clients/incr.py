"""incr.py PORT DEPTH SECONDS: prints how many IDs a second redis-py fetches on one connection."""

import sys
import time

import redis


def fetch(client: redis.Redis, depth: int) -> list[int]:
    if depth == 1:
        return [client.incr("order")]
    pipeline = client.pipeline()
    for _ in range(depth):
        pipeline.incr("order")
    return pipeline.execute()


def main(port: int, depth: int, seconds: float) -> None:
    client = redis.Redis(host="127.0.0.1", port=port)
    first = last = client.incr("order")
    start = time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        for fetched in fetch(client, depth):
            if fetched != last + 1:
                sys.exit(f"{fetched} came after {last}")
            last = fetched
    print(f"redis-py,{(last - first) / elapsed}")


main(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
