"""The module that componentize-py builds. It exports the activities and workflows of the module `app`.

Its top level runs once, at build time, and every call starts from a snapshot of the result.
"""

import importlib
import inspect
import io
import sys
from collections.abc import Callable

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import activity as wit
from wit_world.imports import config
from wit_world.imports import wants as wit_wants

from windlass_guest import (
    Failure,
    _activities,
    _generators,
    _host,
    _json,
    _problems,
    _snapshot,
    _source,
    _workflows,
    wants,
)
from windlass_guest._wit_host import WitHost, printable

# The standard library imports these on first use, which would compile them again in every call.
_LAZY_MODULES = (
    "_strptime",
    "_suggestions",
    "ast",
    "encodings.ascii",
    "encodings.cp1252",
    "encodings.idna",
    "encodings.latin_1",
    "encodings.utf_16",
    "encodings.utf_16_le",
    "encodings.utf_8_sig",
    "unicodedata",
)


def _describe(name: str, function: _activities.Function) -> wit.Function:
    _ = function.reader  # An annotation that cannot be read fails the build, not a call.
    schemas = (function.input_schema, function.output_schema)
    input_schema, output_schema = (None if schema is None else _json.dumps(schema) for schema in schemas)
    return wit.Function(name, inspect.getdoc(function.body), input_schema, output_schema, function.persist_on_close)


def _failure(error: BaseException) -> wit.Failure:
    failure = error if isinstance(error, Failure) else Failure(_problems.summary(error))
    trace = _problems.traceback_of(error)
    return wit.Failure(
        type=printable(failure.type),
        detail=printable(failure.detail),
        status=failure.status,
        permanent=bool(failure.permanent),
        retry_after_ms=_problems.retry_after_ms(failure),
        traceback=trace and printable(trace),
    )


def _flush() -> None:
    """The instance is dropped without an exit, which is when Python would flush."""
    sys.stdout.flush()
    sys.stderr.flush()


class _Component:
    """What the app exports."""

    def __init__(self) -> None:
        self.has_begun = False
        self.read_exports()
        self.round: Callable[[str], str] | None = None
        if self.workflows:
            # Only a component with workflows holds asyncio.
            from windlass_guest import _rehearsal

            self.round = _rehearsal.ready_body().round_in_own_sandbox

    def read_exports(self) -> None:
        self.functions = [_describe(name, function) for name, function in _activities.FUNCTIONS.items()]
        self.workflows = [workflow.describe() for workflow in _workflows.WORKFLOWS.values()]
        if not self.functions and not self.workflows:
            raise RuntimeError("app.py has no activities or workflows; put `@activity` or `@workflow` above a function")

    def begin(self) -> None:
        """Leaves the snapshot behind, once in each sandbox."""
        if self.has_begun:
            return
        _generators.reseed()
        if (source := config.get("windlass:source")) is not None:
            _source.replace(_json.loads(source))
            self.read_exports()
            if self.workflows and self.round is None:
                raise RuntimeError("the component's first workflow takes a full build")
        _host.current = _HOST
        self.has_begun = True


sys.set_int_max_str_digits(0)  # The limit guards against slow input, as the call's timeout does.
for _stream in (sys.stdout, sys.stderr):
    if isinstance(_stream, io.TextIOWrapper):
        _stream.reconfigure(errors="backslashreplace")
for _name in _LAZY_MODULES:
    importlib.import_module(_name)
_source.load()
_HOST = WitHost()
_COMPONENT = _Component()
if "logging" in sys.modules:  # A component that does without it does not get it from here.
    from windlass_guest import _logging

    _logging.attach()


class Activity(exports.Activity):
    def describe(self) -> list[wit.Function]:
        _COMPONENT.begin()
        for want in wants.DECLARED:
            wit_wants.declare(
                wit_wants.Kind[want.kind.upper()], printable(want.name), want.reason and printable(want.reason)
            )
        return _COMPONENT.functions

    def run(self, name: str, input: str) -> str:
        try:
            _COMPONENT.begin()
            return _activities.run(name, input)
        except BaseException as error:
            raise Err(_failure(error)) from None
        finally:
            _flush()


class Workflow(exports.Workflow):
    def describe(self) -> list[str]:
        _COMPONENT.begin()
        return _COMPONENT.workflows

    def round(self, news: str) -> str:
        try:
            _COMPONENT.begin()
            if _COMPONENT.round is None:
                raise LookupError("this component has no workflows")
            return _COMPONENT.round(news)
        except BaseException as error:
            return _json.dumps([_problems.crash(error)])
        finally:
            _flush()


_activities.rehearse()
_source.pack()
_snapshot.seal()
