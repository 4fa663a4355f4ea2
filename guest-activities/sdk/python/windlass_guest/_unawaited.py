"""Finds a missing `await`, which would lose a step without a sign.

Nothing here depends on when garbage is collected. A coroutine that a statement throws away dies within that
statement, and a step that is put anywhere is held until its stretch ends.
"""

import asyncio
import inspect
import linecache
import opcode
import sys
import traceback
import warnings
from collections import deque
from collections.abc import Callable
from functools import wraps
from types import CodeType, FrameType
from typing import Any, NamedTuple, TypeVar, cast

from . import _declared

F = TypeVar("F", bound=Callable[..., Any])

_PADDING = opcode.opmap["CACHE"]
_AWAIT = opcode.opmap["GET_AWAITABLE"]
_DISCARD = opcode.opmap["POP_TOP"]

# The parameters that say which step it is.
_SUBJECTS = ("activity", "workflow", "type")
_step_names: dict[object, str] = {}


class _Place(NamedTuple):
    """It holds no frame, which would keep that frame's variables alive."""

    code: CodeType
    line: int
    module: dict[str, Any]

    def format(self) -> str:
        linecache.lazycache(self.code.co_filename, self.module)  # In the sandbox only its loader has the source.
        return "".join(traceback.format_list([(self.code.co_filename, self.line, self.code.co_name, None)]))


class _Asked(NamedTuple):
    coroutine: Any
    place: _Place
    setbacks: int


class Unawaited:
    """The steps that a stretch has asked for, and not awaited on the spot."""

    def __init__(self) -> None:
        self.asked: deque[_Asked] = deque()

    def add(self, coroutine: Any, caller: FrameType, setbacks: int) -> None:
        while self.asked and not _is_untouched(self.asked[0].coroutine):
            self.asked.popleft()
        self.asked.append(_Asked(coroutine, _place(caller), setbacks))

    def hand_over(self, heir: "Unawaited") -> None:
        heir.asked += self.asked
        self.asked.clear()

    def check(self, setbacks: int) -> dict[str, Any] | None:
        """Gives the crash for a step that is lost. One that a failure or a cancel may have dropped gets a warning."""
        for asked in self.asked:
            if not _is_untouched(asked.coroutine):
                continue
            if asked.setbacks == setbacks:
                return _crash(asked.coroutine, asked.place)
            message = f"{_name_of(asked.coroutine)} was never awaited"
            warnings.warn_explicit(message, RuntimeWarning, asked.place.code.co_filename, asked.place.line)
            asked.coroutine.close()
        return None


def watched(method: F) -> F:
    """Marks an async method as one that takes a step."""
    _step_names[method.__code__] = method.__qualname__.lower()

    @wraps(method)
    def ask(*arguments: object, **keywords: object) -> object:
        coroutine = method(*arguments, **keywords)
        caller = sys._getframe(1)
        if _next_operation(caller) not in (_AWAIT, _DISCARD) and (body := _running_body()):
            body.stretch().unawaited.add(coroutine, caller, body.setbacks)
        return coroutine

    return cast(F, ask)


def _next_operation(frame: FrameType) -> int:
    code = frame.f_code.co_code
    at = frame.f_lasti + 2
    while at < len(code) and code[at] == _PADDING:
        at += 2
    return code[at] if at < len(code) else _PADDING


def _running_body() -> Any:
    loop = asyncio._get_running_loop()
    return loop if hasattr(loop, "setbacks") else None


def _is_untouched(coroutine: Any) -> bool:
    return inspect.getcoroutinestate(coroutine) == inspect.CORO_CREATED


def _place(frame: FrameType) -> _Place:
    return _Place(frame.f_code, frame.f_lineno, frame.f_globals)


def _crash(coroutine: Any, place: _Place) -> dict[str, Any]:
    detail = f"{_name_of(coroutine)} was never awaited, so it has not run; put `await` before it"
    coroutine.close()  # Or Python would warn of it as well.
    return {"do": "crash", "detail": detail, "traceback": place.format()}


def _name_of(coroutine: Any) -> str:
    step = _step_names.get(coroutine.cr_code)
    if step is None:
        return f"`{coroutine.__name__}`"
    arguments = inspect.getcoroutinelocals(coroutine)
    subject = next((arguments[name] for name in _SUBJECTS if name in arguments), None)
    if subject is None:
        return f"`{step}`"
    declared = _declared.find(subject)
    return f"`{step}` of `{declared.name if declared else subject}`"


def _is_discarded_by(frame: FrameType, coroutine: Any) -> bool:
    code = frame.f_code
    if code.co_code[frame.f_lasti] != _DISCARD:
        return False
    # Else the statement may have thrown away something that only held it, such as a cancelled task.
    names = code.co_names + code.co_varnames + code.co_cellvars + code.co_freevars
    return coroutine.cr_code in _step_names or coroutine.__name__ in names


def _on_death(coroutine: Any) -> None:
    body = _running_body()
    frame = sys._getframe().f_back
    if body and frame and _is_discarded_by(frame, coroutine):
        body.crash_with(_crash(coroutine, _place(frame)))
    elif coroutine.cr_origin:
        _warn(coroutine)
    else:
        # Python's own warning would give this line as the place.
        warnings.warn(f"coroutine '{coroutine.__qualname__}' was never awaited", RuntimeWarning, stacklevel=2)


# The interpreter calls this when a coroutine dies that has not begun.
_warn = vars(warnings)["_warn_unawaited_coroutine"]
vars(warnings)["_warn_unawaited_coroutine"] = _on_death
