"""Python's counters. mod.rs describes the protocol."""

import os
import threading
import time

import redis
from django.conf import settings
from django.core.cache.backends.redis import RedisCache
from django_redis.cache import RedisCache as DjangoRedisCache


def redis_py(url, key):
    client = redis.Redis.from_url(url)
    return lambda: client.incr(key)


def django_cache(backend):
    def connect(url, key):
        cache = backend(url, {})

        def draw():
            cache.add(key, 1000, timeout=None)
            return cache.incr(key)

        return draw

    return connect


CASES = {
    "redis-py": redis_py,
    "django": django_cache(RedisCache),
    "django-redis": django_cache(DjangoRedisCache),
}


def work(case, worker, draw):
    while True:
        try:
            outcome = f"returned {draw()}"
        except Exception as error:
            outcome = f"failed {error!r}"
        os.write(1, f"{case} {worker} {outcome}\n".encode())
        time.sleep(int(os.environ["PAUSE_MS"]) / 1000)


settings.configure()
for case, connect in CASES.items():
    for worker, target in enumerate(os.environ["WORKERS"].split()):
        prefix, url = target.split("@")
        draw = connect(url, f"{prefix}:{case}")
        threading.Thread(target=work, args=(case, worker, draw)).start()
