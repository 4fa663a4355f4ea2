"""The module that componentize-py builds. It exports the activities of the module `app`.

Its top level runs once, at build time, and every call starts from a snapshot of the result.
"""

import importlib.util
import inspect
import io
import math
import os
import sys
import traceback

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import activity as wit

from windlass_guest import Failure, _activities, _archive, _generators, _host, _json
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
_MAX_WAIT_MS = 2**63
_SDK_FILES = (__file__, os.path.dirname(_activities.__file__))


def _load_app() -> None:
    """Imports `app`, with the folder `packages` beside it on the path."""
    spec = importlib.util.find_spec("app")
    if spec is None or spec.origin is None:
        raise RuntimeError("there is no app.py")
    app_folder = os.path.dirname(spec.origin)
    packages_folder = os.path.join(app_folder, "packages")
    sys.path.insert(1, packages_folder)
    with _generators.watching():
        importlib.import_module("app")
    _archive.keep(app_folder, packages_folder)


def _describe(name: str, function: _activities.Function) -> wit.Function:
    _ = function.reader  # An annotation that cannot be read fails the build, not a call.
    schemas = (function.input_schema, function.output_schema)
    input_schema, output_schema = (None if schema is None else _json.dumps(schema) for schema in schemas)
    return wit.Function(name, inspect.getdoc(function.body), input_schema, output_schema, function.persist_on_close)


def _traceback(error: BaseException) -> str | None:
    """Leaves out the SDK's frames. A failure that has no others needs no traceback."""
    trace = traceback.TracebackException.from_exception(error, lookup_lines=False)
    trace.stack[:] = [frame for frame in trace.stack if not frame.filename.startswith(_SDK_FILES)]
    return printable("".join(trace.format())) if trace.stack or not isinstance(error, Failure) else None


def _failure(error: BaseException) -> wit.Failure:
    failure = error if isinstance(error, Failure) else Failure(f"{type(error).__name__}: {error}".removesuffix(": "))
    wait = failure.retry_after
    return wit.Failure(
        type=printable(failure.type),
        detail=printable(failure.detail),
        status=failure.status,
        permanent=bool(failure.permanent),
        retry_after_ms=math.ceil(min(wait * 1000, _MAX_WAIT_MS)) if wait and wait > 0 else None,
        traceback=_traceback(error),
    )


sys.set_int_max_str_digits(0)  # The limit guards against slow input, as the call's timeout does.
for _stream in (sys.stdout, sys.stderr):
    if isinstance(_stream, io.TextIOWrapper):
        _stream.reconfigure(errors="backslashreplace")
for _name in _LAZY_MODULES:
    importlib.import_module(_name)
_load_app()
_FUNCTIONS = [_describe(name, function) for name, function in _activities.FUNCTIONS.items()]
if not _FUNCTIONS:
    raise RuntimeError("app.py has no activities; put `@activity` above a function")
_host.current = WitHost()


class Activity(exports.Activity):
    def describe(self) -> list[wit.Function]:
        return _FUNCTIONS

    def run(self, name: str, input: str) -> str:
        try:
            _generators.reseed()
            return _activities.run(name, input)
        except BaseException as error:
            raise Err(_failure(error)) from None
        finally:
            # The instance is dropped without an exit, which is when Python would flush.
            sys.stdout.flush()
            sys.stderr.flush()
