import os
import unittest

import redis

check = unittest.TestCase()
idgen = redis.Redis.from_url(os.environ["URL"])

check.assertEqual(idgen.incr("order"), 1)
for transaction, expected in [(False, [2, [3, 4]]), (True, [5, [6, 7]])]:
    pipeline = idgen.pipeline(transaction=transaction)
    pipeline.incr("order").execute_command("IDGEN.SEG", "order", 2)
    check.assertEqual(pipeline.execute(), expected)

check.assertEqual(idgen.get("order"), b"7")
check.assertEqual(list(idgen.scan_iter()), [b"order"])
check.assertFalse(idgen.expire("order", 60))
with check.assertRaisesRegex(redis.ResponseError, "twice"):
    idgen.delete("order")

# redis-py parses each of these replies in a way of its own.
check.assertEqual(idgen.info()["role"], "master")
check.assertEqual(idgen.client_info()["lib-name"], "redis-py")
check.assertEqual(len(idgen.client_list()), 1)
check.assertEqual(idgen.command()["idgen.snow"]["arity"], -1)
check.assertEqual(idgen.config_get("maxclients"), {"maxclients": "10000"})
