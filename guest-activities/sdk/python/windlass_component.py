"""The module that componentize-py builds. It exports the activities of the module `app`.

Its top level runs once, at build time, and every call starts from a snapshot of the result.
"""

import importlib.util
import inspect
import linecache
import math
import os
import sys
import traceback

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import activity as wit

from windlass_guest import Failure, _activities, _host, _json
from windlass_guest._wit_host import WitHost, printable

# The standard library imports these on first use, and by then there are no files to import from.
_LAZY_MODULES = (
    "_strptime",
    "_suggestions",
    "ast",
    "encodings.ascii",
    "encodings.cp1252",
    "encodings.idna",
    "encodings.latin_1",
    "encodings.utf_16",
    "encodings.utf_8_sig",
    "unicodedata",
)
_MAX_WAIT_MS = 2**63
_SDK_FILES = (__file__, os.path.dirname(_activities.__file__))


def _import_app() -> None:
    """Imports `app`, with the folder `packages` beside it on the path."""
    spec = importlib.util.find_spec("app")
    if spec is None or spec.origin is None:
        raise RuntimeError("there is no app.py")
    sys.path.insert(1, os.path.join(os.path.dirname(spec.origin), "packages"))
    importlib.import_module("app")


def _keep_sources() -> None:
    """Lets tracebacks quote the lines of the modules that are not the standard library's."""
    for name, module in list(sys.modules.items()):
        path = getattr(module, "__file__", None)
        if path and name.partition(".")[0] not in sys.stdlib_module_names and (lines := linecache.getlines(path)):
            # An entry with no time is never checked against the disk.
            linecache.cache[path] = (0, None, lines, path)


def _describe(name: str, function: _activities.Function) -> wit.Function:
    _ = function.reader  # An annotation that cannot be read fails the build, not a call.
    schemas = (function.input_schema, function.output_schema)
    input_schema, output_schema = (None if schema is None else _json.dumps(schema) for schema in schemas)
    return wit.Function(name, inspect.getdoc(function.body), input_schema, output_schema, function.persist_on_close)


def _traceback(error: BaseException) -> str | None:
    """Leaves out the SDK's frames. A failure that has no others needs no traceback."""
    trace = traceback.TracebackException.from_exception(error)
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


for _name in _LAZY_MODULES:
    importlib.import_module(_name)
_import_app()
_keep_sources()
_FUNCTIONS = [_describe(name, function) for name, function in _activities.FUNCTIONS.items()]
if not _FUNCTIONS:
    raise RuntimeError("app.py has no activities; put `@activity` above a function")
_host.current = WitHost()


class Activity(exports.Activity):
    def describe(self) -> list[wit.Function]:
        return _FUNCTIONS

    def run(self, name: str, input: str) -> str:
        try:
            return _activities.run(name, input)
        except BaseException as error:
            raise Err(_failure(error)) from None
        finally:
            # The instance is dropped without an exit, which is when Python would flush.
            sys.stdout.flush()
            sys.stderr.flush()
