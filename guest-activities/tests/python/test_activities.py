from __future__ import annotations

import unittest
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Literal, NotRequired, TypedDict

from windlass_guest import Failure, activity, config, context, log
from windlass_guest.testing import Host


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
    return {"nan": float("nan"), "set": {1}, "surrogate": "\ud800"}[kind]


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
        for kind in ("nan", "set", "surrogate"):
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
