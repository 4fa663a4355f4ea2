"""A value comes out of a step as it went in, or the reason why it cannot is said early."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum, IntFlag
from typing import Any, Generic, Literal, NamedTuple, TypedDict, TypeVar
from uuid import UUID

from running import Talk, WorkflowTest, done

from windlass_guest import Failure, _activities, _declared, _json, _workflows, flow, workflow

T = TypeVar("T")


@dataclass
class Paid:
    id: str


@dataclass
class Declined:
    id: str


@dataclass
class Refused:
    id: str
    reason: str


@dataclass
class Held:
    id: str
    days: int = 1


@dataclass
class Lost:
    id: str
    place: str = ""


@dataclass
class Fussy:
    id: str

    def __post_init__(self):
        raise ValueError("only the class that is chosen may be made")


@dataclass
class Tagged:
    inner: "Tagged | Untagged | None"
    kind: Literal["tagged"] = "tagged"


@dataclass
class Untagged:
    inner: "Tagged | Untagged | None"
    kind: Literal["untagged"] = "untagged"


@dataclass
class Won:
    kind: Literal["won"] = field(init=False, default="won")


@dataclass
class Drawn:
    kind: Literal["drawn"] = field(init=False, default="drawn")


@dataclass
class Page(Generic[T]):
    items: list[T]


@dataclass(frozen=True)
class Tally:
    total: int = field(init=False, default=0)


@dataclass
class Doubled:
    half: int
    whole: int = field(init=False, default=0)

    def __post_init__(self):
        self.whole = 2 * self.half


@dataclass
class Cached:
    seen: set[int] = field(init=False, default_factory=set)


class Bare(TypedDict):
    id: str


class Dated(TypedDict):
    id: str
    on: date


class Point(NamedTuple):
    x: int
    on: date


class Colour(Enum):
    RED = "red"
    BLUE = "blue"


class Light(Enum):
    RED = "red"
    AMBER = "amber"


class Access(IntFlag):
    READ = 1
    WRITE = 2


DAY = date(2030, 1, 2)


def declare(hint):
    def pass_on(value: hint) -> hint:
        return value

    function = _activities.Function("pass_on", pass_on, None, None, persist_on_close=False)
    _declared.remember(function, pass_on)
    return function


def as_input(hint, value):
    return declare(hint).reader(_json.dumps(value))


def as_output(hint, value):
    return declare(hint).output_reader(_json.loads(_json.dumps(value)))


class TypeTest(WorkflowTest):
    def assert_kept(self, hint, *values):
        for value in values:
            with self.subTest(hint=hint, value=value):
                self.assertEqual(repr(as_input(hint, value)), repr(value))
                self.assertEqual(repr(as_output(hint, value)), repr(value))

    def test_a_union_gives_the_record_that_was_written(self):
        self.assert_kept(Paid | Refused | None, Paid("1"), Refused("1", "no funds"), None)
        self.assert_kept(Won | Drawn, Won(), Drawn())
        self.assert_kept(Held | Paid, Paid("1"), Held("1"))
        self.assert_kept(Fussy | Refused, Refused("1", "no"))
        self.assert_kept(list[Paid] | list[Refused], [Refused("1", "no")], [])
        self.assert_kept(dict[str, list[Paid | Refused]], {"a": [Refused("1", "no"), Paid("2")]})
        self.assert_kept(Bare | Dated, {"id": "1", "on": DAY}, {"id": "1"})
        self.assert_kept(dict[str, Any] | Paid, Paid("1"), {"id": "1", "more": 2})
        self.assert_kept(dict[str, str] | bytes, b"a", {"base64": "YQ==", "more": ""})

    def test_a_union_gives_the_scalar_that_was_written(self):
        self.assert_kept(str | datetime, datetime(2030, 1, 2, 3), "soon", "2030-01-02")
        self.assert_kept(datetime | date, DAY, datetime(2030, 1, 2))
        self.assert_kept(str | Decimal, Decimal("1.50"), "007")
        self.assert_kept(str | UUID, UUID(int=1), "one")
        self.assert_kept(Decimal | float | int, 2**60 + 1, 2.0, Decimal(2))
        self.assert_kept(str | Colour, Colour.RED, "green")

    def test_input_that_no_option_would_write_takes_the_nearest(self):
        self.assertEqual(as_input(Paid | Refused, {"id": "1", "reason": "no", "more": 1}), Refused("1", "no"))
        self.assertEqual(as_input(Held | dict[str, Any], {"id": "1"}), Held("1"))
        self.assertIsInstance(as_input(datetime | str, "2030-01-02T03:00:00Z"), datetime)

    def test_a_deep_tree_with_tags_is_read_in_good_time(self):
        tree = None
        for _ in range(40):
            tree = Untagged(tree)
        self.assert_kept(Tagged | Untagged, tree)

    def test_a_value_that_fits_two_classes_is_refused(self):
        self.assertRaisesRegex(Failure, "`Held` and `Lost`.*Literal", as_input, Held | Lost, {"id": "1"})
        self.assertRaisesRegex(Failure, "`Colour` and `Light`", as_input, Colour | Light, "red")
        self.assertRaisesRegex(Failure, "`Paid` and `Bare`", as_input, list[Paid] | list[Bare], [Paid("1")])
        self.assertRaisesRegex(
            TypeError, "`Paid` and `Declined`.*Literal", as_output, list[Paid] | list[Declined], [Paid("1")]
        )

    def test_classes_that_are_always_alike_fail_the_build(self):
        with self.assertRaisesRegex(TypeError, "`Paid` and `Declined`.*Literal"):
            _ = declare(list[Paid | Declined]).reader

    def test_further_types(self):
        self.assert_kept(dict[int, date], {-1: DAY})
        self.assert_kept(Point, Point(1, DAY))
        self.assert_kept(Page[Paid] | Page[Refused], Page([Refused("1", "no")]))
        self.assert_kept(Access, Access.READ | Access.WRITE)
        self.assertRaisesRegex(Failure, "input field `one`: .*integer", as_input, dict[int, str], {"one": ""})

    def test_a_results_field_that_is_no_argument_keeps_its_value(self):
        tally = Tally()
        object.__setattr__(tally, "total", 5)
        self.assertEqual(as_output(Tally, tally).total, 5)
        self.assertEqual(as_output(Doubled, {"half": 1, "whole": 5}).whole, 5)

    def test_input_cannot_set_a_field_that_is_no_argument(self):
        self.assertEqual(as_input(Tally, {"total": 5}).total, 0)
        self.assertEqual(as_input(Doubled, {"half": 1, "whole": 5}).whole, 2)
        self.assertEqual(as_input(Cached, {"seen": [1]}), Cached())

    def test_an_output_that_cannot_be_read_is_refused_before_its_step(self):
        for hint in (set[int], timedelta, Paid | Declined):

            async def main():
                await flow.call(declare(hint).body)  # noqa: B023

            [crash] = Talk(main).first
            self.assertRegex(crash["detail"], r"the output of `pass_on` \(.*test_types.py:\d+\)")

    def test_an_output_that_fits_two_classes_is_not_blamed_on_its_function(self):
        async def main():
            await flow.call(declare(Colour | Light).body)

        self.assertNotIn("does not return", Talk(main)(done(1, "red"))[0]["detail"])

    def test_an_input_that_cannot_be_read_names_its_function(self):
        async def main(numbers: set[int]): ...

        with self.assertRaisesRegex(TypeError, r"the input of `main` \(.*test_types.py:\d+\).*set\[int\]"):
            _workflows.Workflow("main", main, None, {}).describe()

    def test_a_name_that_the_host_would_refuse_is_refused(self):
        async def main(): ...

        for name in ("types_", "_hidden", "größe", "a.b", "a" * 64):
            self.assertRaisesRegex(ValueError, f"`{name}` cannot name a workflow", workflow(name=name), main)
