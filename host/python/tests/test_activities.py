"""What an activity gets, and what becomes of what it does. All run on one embedded host."""

import asyncio
import functools
import logging
import threading
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from queue import Queue
from typing import Annotated

import pydantic
import pytest

import windlass
from support import ERRORS, PATIENCE, ROOT, needs, write_workflow

app = windlass.App()
signs = Queue()
COMPONENT = ROOT / "guest-activities/dist/bench.wasm"


@dataclass
class Line:
    day: date
    price: Decimal


class Model(pydantic.BaseModel):
    count: Annotated[int, pydantic.Field(gt=0)]
    price: Decimal = Decimal(0)


@app.activity
def typed(lines: "list[Line]"):
    return {"year": lines[0].day.year, "price": str(lines[0].price), "line": lines[0]}


@app.activity
async def modelled(models: list[Model]):
    return models[0]


@app.activity(name="app.echo")
def echo(value):
    return value


def passing_through(function):
    return functools.wraps(function)(lambda value: function(value))


@app.activity
@passing_through
async def decorated(value: int):
    return [value, windlass.current_call().activity]


@app.activity
def context():
    call = windlass.current_call()
    call.log("said \ud800", "warn")
    logger = logging.Logger("own")
    logger.addHandler(windlass.HistoryHandler())
    logger.error("logged %d", 1)
    return [call.tenant, call.workflow, call.instance, call.task, call.attempt, call.progress]


@app.activity
def fails(how: str):
    raise {
        "failure": windlass.Failure("no stock", type="https://example.com/stock", status=409, permanent=True),
        "later": windlass.Failure.communication(429, "slow down", retry_after=1.5),
        "bug": KeyError("sku"),
        "exit": SystemExit(3),
    }[how]


class Reading(pydantic.BaseModel):
    values: list[float]


@app.activity
def unusable(kind: str):
    circle = []
    circle.append(circle)
    outputs = {"object": object(), "nan": [float("nan")], "decimal": Decimal("NaN"), "text": "\ud800", "circle": circle}
    outputs |= {"model": Reading(values=[float("inf")]), "key": {(1, 2): 3}}
    return "x" * (17 << 20) if kind == "large" else outputs[kind]


@app.activity
def blocks():
    signs.put("began")
    try:
        windlass.current_call().sleep(600)
    except windlass.Cancelled:
        signs.put("cancelled")
        raise


@app.activity
async def awaits():
    signs.put("began")
    try:
        await asyncio.sleep(600)
    except asyncio.CancelledError:
        signs.put("cancelled")
        raise


@app.activity(timeout=0.1, concurrency=1, rate="100/s")
def overruns():
    windlass.current_call().sleep(600)


everyone = threading.Barrier(20)


@app.activity
def meets():
    return everyone.wait(PATIENCE)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("activities")
    for name in app._activities.keys() - {"app.echo"}:
        write_workflow(folder, name, {"step": {"call": name}})
    write_workflow(folder, "echo", {"step": {"call": "app.echo"}})
    components = {}
    if COMPONENT.exists():
        components["bench"] = COMPONENT
        write_workflow(folder, "mixed", {"native": {"call": "app.echo"}, "component": {"call": "bench.bump"}})
    with app.host(folder / "data", sorted(folder.glob("*.yaml")), components=components) as client:
        yield client


def problem_of(client, workflow, input):
    with pytest.raises(windlass.NoOutput) as failed:
        client.run(workflow, input, timeout=PATIENCE)
    return failed.value.problem


def test_input_is_converted(client):
    output = client.run("typed", [{"day": "2027-01-02", "price": Decimal("12345678901234567.89")}])
    assert (output["year"], output["price"], output["line"]["day"]) == (2027, "12345678901234567.89", "2027-01-02")
    assert client.run("decorated", 1) == [1, "decorated"]


def test_a_model_gets_every_digit(client):
    output = client.run("modelled", [{"count": 10**30, "price": Decimal("12345678901234567.89")}])
    assert output == {"count": 10**30, "price": "12345678901234567.89"}


@pytest.mark.parametrize(
    ("workflow", "input", "place"),
    [
        ("typed", [{"day": "soon", "price": 1}], "`$[0].day`"),
        ("typed", [{"day": "2027-01-02"}], "`price`"),
        ("modelled", [{"count": 1}, {"count": 0}], "`$[1].count`"),
        ("decorated", "1", "`int`"),
    ],
)
def test_a_misfit_is_a_permanent_validation_error_that_names_the_place(client, workflow, input, place):
    problem = problem_of(client, workflow, input)
    assert (problem["type"], problem["status"], problem["permanent"]) == (ERRORS + "validation", 400, True)
    assert place in problem["detail"]


def test_what_is_passed_on_is_unchanged(client):
    value = {"large": -(10**40), "text": "null NaN \n ☃" * 20_000, "nothing": None}
    assert client.run("echo", value) == value
    assert str(client.run("echo", Decimal("0.1234567890123456789012"))) == "0.1234567890123456789012"


def test_a_call_knows_itself_and_logs_to_history(client):
    instance = client.start("context", id="c-1")
    assert instance.output() == ["default", "test.context", "c-1", "/do/0/step", 1, None]
    lines = [entry.data for entry in instance.history() if entry.event == "logged"]
    assert lines == [{"level": "warn", "message": "said \\ud800"}, {"level": "error", "message": "logged 1"}]
    with pytest.raises(windlass.Error, match="only inside an activity"):
        windlass.current_call()


def test_failures(client):
    stated = {"type": "https://example.com/stock", "status": 409, "detail": "no stock", "permanent": True}
    assert problem_of(client, "fails", "failure").items() >= stated.items()
    assert problem_of(client, "fails", "later")["retryAfterMs"] == 1500
    assert problem_of(client, "fails", "exit")["detail"] == "SystemExit: 3"
    bug = problem_of(client, "fails", "bug")
    assert (bug["type"], bug["detail"], bug.get("permanent", False)) == (ERRORS + "runtime", "KeyError: 'sku'", False)
    assert "in fails" in bug["traceback"]


@pytest.mark.parametrize("kind", ["object", "nan", "decimal", "text", "circle", "model", "key", "large"])
def test_an_unusable_output_fails_its_call_alone(client, kind):
    beside = client.start("echo", kind)
    problem = problem_of(client, "unusable", kind)
    assert problem["detail"].startswith("the output is")
    assert problem["permanent"]
    assert beside.output() == kind


@pytest.mark.parametrize("workflow", ["blocks", "awaits"])
def test_cancellation_reaches_a_call(client, workflow):
    instance = client.start(workflow)
    assert signs.get(timeout=PATIENCE) == "began"
    instance.cancel()
    assert signs.get(timeout=PATIENCE) == "cancelled"
    assert instance.wait().status == "cancelled"


def test_an_activitys_timeout_holds(client):
    assert problem_of(client, "overruns", {})["type"] == ERRORS + "timeout"


def test_blocking_calls_run_side_by_side(client):
    instances = [client.start("meets") for _ in range(everyone.parties)]
    assert sorted(instance.output() for instance in instances) == list(range(everyone.parties))


def test_a_component_beside_a_native_step(client):
    needs(COMPONENT.exists(), "the components: run `make -C guest-activities`")
    assert client.run("mixed", {"id": "a", "n": 1, "sleep_ms": 0, "pad": ""})["n"] == 2


def test_a_function_that_cannot_be_an_activity_is_refused():
    other = windlass.App()
    with pytest.raises(TypeError, match="one positional argument"):
        other.activity(lambda first, second: None, name="two")

    @other.activity
    def takes_a_thread(threads: list[threading.Thread]):
        pass

    with pytest.raises(ValueError, match="two activities"):
        other.activity(takes_a_thread)
    with pytest.raises(TypeError, match=r"takes_a_thread.*Thread"):
        other.host("unused")
