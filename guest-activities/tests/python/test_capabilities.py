import sqlite3
import time
import unittest
from contextlib import closing
from email.utils import formatdate

from windlass_guest import Failure, http, sql
from windlass_guest.testing import Host


class SqlTest(unittest.TestCase):
    def setUp(self):
        connection = self.enterContext(closing(sqlite3.connect(":memory:")))
        self.enterContext(Host(databases={"shop": connection}))
        self.shop = sql.Database("shop")
        self.shop.execute("CREATE TABLE t (a UNIQUE)")

    def test_parameters_are_bound_by_number(self):
        row = self.shop.query_one("SELECT $2 AS b, $1 AS a, $3 AS c", -(2**63), 2**64 - 1, {"ü": [1]})
        self.assertEqual(row, {"b": "18446744073709551615", "a": -(2**63), "c": '{"ü":[1]}'})

    def test_a_parameter_keeps_its_digits_and_may_hold_half_a_pair(self):
        long, short = http.Response(200, b"[12345678901234567.89, 1.50]").json()
        row = self.shop.query_one(
            "SELECT $1 AS long, $2 AS short, $3 AS text, $4 AS list", long, short, "\ud83d", [long]
        )
        expected = {"long": "12345678901234567.89", "short": 1.5, "text": "\ufffd", "list": "[12345678901234567.89]"}
        self.assertEqual(row, expected)

    def test_a_savepoint_undoes_only_its_own_writes(self):
        self.assertEqual(self.shop.batch("INSERT INTO t VALUES ($1)", [[1], [2]]), 2)
        with self.assertRaises(sql.Error) as caught, self.shop.savepoint():
            self.shop.batch("INSERT INTO t VALUES ($1)", [[3], [1]])
        self.assertEqual(caught.exception.kind, "constraint")
        self.assertEqual(self.shop.query("SELECT a FROM t"), [{"a": 1}, {"a": 2}])

    def test_only_unavailable_is_transient(self):
        errors = [sql.Error(kind, "") for kind in ("denied", "invalid", "constraint", "too-large", "unavailable")]
        self.assertEqual([error.permanent for error in errors], [True, True, True, True, False])
        self.assertEqual(errors[0].status, 403)

    def test_columns_of_one_name_are_refused(self):
        self.assertRaisesRegex(sql.Error, "named `a`", self.shop.query, "SELECT 1 AS a, 2 AS a")


class HttpTest(unittest.TestCase):
    def test_a_request_is_escaped_and_keyed(self):
        sent = []
        with Host(http=lambda request: sent.append(request) or http.Response(200)):
            http.post("https://a.example/ü b%20#top", query={"q": "a&b", "on": True}, json=[1], idempotent=True)
        headers = {"content-type": "application/json", "idempotency-key": "test-key"}
        url = "https://a.example/%C3%BC%20b%20?q=a%26b&on=true"
        self.assertEqual(sent, [http.Request("POST", url, headers, b"[1]")])

    def failure(self, status, headers):
        with Host(http=lambda _: http.Response(status, b"why", headers)), self.assertRaises(Failure) as caught:
            http.get("https://me:word@a.example/x?token=1").raise_for_status()
        return caught.exception

    def test_only_a_hopeless_status_is_permanent(self):
        permanent = [status for status in (302, 400, 404, 408, 425, 429, 500) if self.failure(status, {}).permanent]
        self.assertEqual(permanent, [400, 404])
        self.assertEqual(self.failure(404, {}).detail, "GET https://a.example/x answered 404 why")

    def test_retry_after_is_seconds_or_a_date(self):
        self.assertEqual(self.failure(429, {"retry-after": "7"}).retry_after, 7)
        in_an_hour = formatdate(time.time() + 3600, usegmt=True)
        self.assertAlmostEqual(self.failure(503, {"retry-after": in_an_hour}).retry_after, 3600, delta=600)
        self.assertIsNone(self.failure(503, {"retry-after": "soon"}).retry_after)
