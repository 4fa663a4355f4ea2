"""Between exceptions and what the host is told of them."""

import math
import os
import traceback
from typing import Any

from ._failure import TIMEOUT, Failure, Timeout

_MAX_WAIT_MS = 2**63
_NETWORK_MODULES = ("http.client", "socket", "ssl", "urllib.request", "urllib3.connection")
_NO_SOCKETS = "the sandbox has no sockets: use `windlass_guest.http` in an activity, or `flow.http` in a workflow"
_FOLDER = os.path.dirname(__file__)
_SDK_FILES = (f"{_FOLDER}{os.sep}", os.path.join(os.path.dirname(_FOLDER), "windlass_component.py"))


def summary(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    return f"{text}; {_NO_SOCKETS}" if _is_for_lack_of_sockets(error) else text


def _is_for_lack_of_sockets(error: BaseException) -> bool:
    """Whether it, or an error that a library has wrapped in it, comes from a module that needs the network."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and not any(link is each for each in chain):
        chain.append(link)
        link = link.__cause__ or link.__context__
    frames = (frame for each in chain for frame, _ in traceback.walk_tb(each.__traceback__))
    return any(frame.f_globals.get("__name__") in _NETWORK_MODULES for frame in frames)


def retry_after_ms(failure: Failure) -> int | None:
    wait = failure.retry_after
    return math.ceil(min(wait * 1000, _MAX_WAIT_MS)) if wait and wait > 0 else None


def traceback_of(error: BaseException) -> str | None:
    """Leaves out the SDK's frames. A failure that has no others needs no traceback."""
    trace = traceback.TracebackException.from_exception(error, lookup_lines=False)
    related: list[traceback.TracebackException | None] = [trace]
    while related:
        if (each := related.pop()) is not None:
            each.stack[:] = [frame for frame in each.stack if not frame.filename.startswith(_SDK_FILES)]
            related += [each.__cause__, each.__context__, *(each.exceptions or ())]
    return "".join(trace.format()) if trace.stack or not isinstance(error, Failure) else None


def place_of(coroutine: Any) -> str:
    """Where a coroutine waits, in the form of a traceback."""
    frames = []
    while (frame := getattr(coroutine, "cr_frame", None)) is not None:
        if not frame.f_code.co_filename.startswith(_SDK_FILES):
            frames.append((frame, frame.f_lineno))
        coroutine = coroutine.cr_await
    return "".join(traceback.StackSummary.extract(frames).format())


def leaves(error: BaseException) -> list[BaseException]:
    """A task group raises the errors of its tasks together."""
    if isinstance(error, BaseExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in leaves(inner)]
    return [error]


def crash(error: BaseException) -> dict[str, Any]:
    bug = next((leaf for leaf in leaves(error) if not isinstance(leaf, Failure)), error)
    return {"do": "crash", "detail": summary(bug), "traceback": traceback_of(error)}


def problem_of(failure: Failure) -> dict[str, Any]:
    """A step's problem is passed on as it came."""
    if failure._of_step is not None:
        return failure._of_step
    extras = {
        "permanent": bool(failure.permanent),
        "retryAfterMs": retry_after_ms(failure),
        "traceback": traceback_of(failure),
    }
    problem = {"type": str(failure.type), "status": failure.status, "detail": str(failure.detail)}
    return problem | {name: value for name, value in extras.items() if value}


def failure_of(problem: dict[str, Any]) -> Failure:
    """What a step raises."""
    wait_ms = problem.get("retryAfterMs")
    failure = (Timeout if problem["type"] == TIMEOUT else Failure)(
        problem.get("detail") or problem.get("title") or problem["type"],
        type=problem["type"],
        permanent=problem.get("permanent") is True,
        retry_after=wait_ms / 1000 if isinstance(wait_ms, int | float) else None,
    )
    failure.status = problem["status"]  # A workflow in YAML can raise any.
    failure._of_step = problem
    return failure
