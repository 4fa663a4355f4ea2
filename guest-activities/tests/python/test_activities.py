from __future__ import annotations

import unittest
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Any, Literal, NotRequired, TypedDict

from windlass_guest import Failure, _activities, _json, _numbers, activity, config, context, http, log
from windlass_guest.testing import Host

CYCLE = []
CYCLE.append(CYCLE)


class Size(Enum):
    SMALL = "small"


class Line(TypedDict):
    quantity: int
    note: NotRequired[str]


@dataclass
class Order:
    lines: list[Line]
    size: Size | None = None
    due: date | None = None
    price: Decimal | None = None
    speed: Literal["fast", "slow"] = "slow"
    parts: list[Order] = field(default_factory=list)


@activity
def typed(order: Order) -> Order:
    return order


@activity
def echo(value):
    return value


@activity
def unwritable(kind: str) -> object:
    return {"nan": float("nan"), "set": {1}, "cycle": CYCLE}[kind]


@dataclass
class Amounts:
    whole: int
    exact: list[Decimal]
    real: float


@activity
def amounts(given: Amounts) -> list[str]:
    return [repr(given.whole), *map(str, given.exact), f"{type(given.real).__name__} {given.real}"]


@activity
def doubled(numbers: list[Any]) -> dict[object, object]:
    return {"same": numbers, 2: [number * 2 for number in numbers], None: (Size.SMALL, "\ud83d\ude00\ud83d")}


class ActivityTest(unittest.TestCase):
    def setUp(self):
        self.host = self.enterContext(Host(config={"region": "eu"}))

    def failure(self, name, value):
        with self.assertRaises(Failure) as caught:
            self.host.run(name, value)
        return caught.exception

    def test_text_and_64_bit_integers_stay_intact(self):
        document = {"żółć": "日本 🦀", "n": [2**63 - 1, -(2**63), 2**64 - 1]}
        self.assertEqual(self.host.run("echo", document), document)

    def test_int_and_decimal_get_every_digit(self):
        text = (
            '{"whole": 123456789012345678901234, "exact": [12345678901234567.89, 1.10, 7], "real": 0.10000000000000001}'
        )
        expected = '["123456789012345678901234","12345678901234567.89","1.10","7","float 0.1"]'
        self.assertEqual(_activities.run("amounts", text), expected)

    def test_a_number_keeps_its_digits_until_it_is_changed(self):
        self.assertEqual(_activities.run("echo", "[1e400,-1e-400]"), "[1e400,-1e-400]")
        self.assertEqual(
            _activities.run("doubled", "[0.12345678901234567891, 1.50]"),
            '{"same":[0.12345678901234567891,1.5],"2":[0.24691357802469135,3.0],"null":["small","😀\ufffd"]}',
        )

    def test_digits_are_kept_only_as_long_as_their_number(self):
        kept = http.Response(200, b"0.10000000000000001").json()
        for _ in range(5000):
            http.Response(200, b"0.20000000000000001").json()
        self.assertLess(len(_numbers._notes.by_id), 2000)
        self.assertIs(type(kept), float)
        self.assertEqual(_json.dumps([kept, 0.1]), "[0.10000000000000001,0.1]")

    def test_annotated_types_go_in_and_out(self):
        order = {"lines": [{"quantity": 1, "extra": 2}], "size": "small", "due": "2030-01-02", "price": "1.10"}
        self.assertEqual(self.host.run("typed", order), order | {"speed": "slow", "parts": []})

    def test_input_that_does_not_fit_names_the_field(self):
        for value, detail in [
            ([], "input: expected an object, got an array"),
            ({}, "input: missing field `lines`"),
            ({"lines": [{"quantity": True}]}, "input field `lines[0].quantity`: expected an integer, got a boolean"),
            ({"lines": [], "size": "big"}, 'input field `size`: expected one of "small"'),
            ({"lines": [], "due": "soon"}, 'input field `due`: "soon" is not a valid date'),
            ({"lines": [], "parts": [{}]}, "input field `parts[0]`: missing field `lines`"),
        ]:
            failure = self.failure("typed", value)
            self.assertEqual((failure.detail, failure.status, failure.permanent), (detail, 400, True))
            self.assertTrue(failure.type.endswith("/validation"))

    def test_output_that_json_cannot_hold_fails_for_good(self):
        for kind in ("nan", "set", "cycle"):
            self.assertTrue(self.failure("unwritable", kind).permanent)

    def test_a_function_that_cannot_be_an_activity_is_refused(self):
        async def later(): ...

        self.assertRaisesRegex(TypeError, "async", activity, later)
        self.assertRaisesRegex(TypeError, "several arguments", activity, lambda a, b: 0)
        self.assertRaisesRegex(ValueError, "two activities", activity, echo)

    def test_context_config_and_log(self):
        log.warn(f"{config.require('region')} {context.current().attempt}")
        self.assertEqual(self.host.lines, [("warn", "eu 1")])
        self.assertRaisesRegex(Failure, "`zone`", config.require, "zone")
