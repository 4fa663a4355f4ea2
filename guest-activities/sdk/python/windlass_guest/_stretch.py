"""A stretch: the workflow's function, an attempt of a block, or a handler, with the tasks that it has started."""

from __future__ import annotations

import asyncio
import contextvars
import weakref
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Self

from . import _host, _problems
from ._failure import Failure
from ._unawaited import Unawaited

if TYPE_CHECKING:
    from ._body import Body

MAIN = 0

# A task inherits it from the one that starts it.
CURRENT: contextvars.ContextVar[Stretch] = contextvars.ContextVar("stretch")


class Restart(BaseException):
    """Leaves the workflow, so that it begins again. It is no `Exception`, since no handler of errors should take it."""

    def __init__(self, input: object) -> None:
        self.input = input


class Branch(asyncio.Task[Any]):
    """A task. Its hash is its number, so that a task group cancels its tasks in the same order in each build."""

    def __init__(self, coroutine: Any, stretch: Stretch, **options: Any) -> None:
        self.number = next(stretch.body.numbers)
        self.stretch = stretch
        # How many of `gather`, `wait` and their like wait for it, or did when it ended.
        self.waiters = 0
        super().__init__(coroutine, loop=stretch.body, **options)

    def __hash__(self) -> int:
        return self.number

    def __del__(self) -> None:
        if self.unseen_error is not None:
            self.stretch.fail_with(self.unseen_error)

    def add_done_callback(self, callback: Callable[[Self], object], /, **options: Any) -> None:
        self.waiters += _is_asyncios(callback)
        super().add_done_callback(callback, **options)

    def remove_done_callback(self, callback: Callable[[Self], object], /) -> int:
        removed = super().remove_done_callback(callback)
        self.waiters -= removed * _is_asyncios(callback)
        return removed

    def cancel(self, msg: Any = None) -> bool:
        if not self.done():
            self.stretch.body.setbacks += 1
        return super().cancel(msg)

    @property
    def unseen_error(self) -> BaseException | None:
        """What it has raised, if nothing has asked for that."""
        return self._exception if self._log_traceback else None


def _is_asyncios(callback: object) -> bool:
    return (getattr(callback, "__module__", None) or "").startswith("asyncio.")


class Stretch:
    def __init__(self, body: Body, number: int, attempt: int) -> None:
        self.body = body
        self.number = number
        self.attempt = attempt
        self.is_cancelled = False
        self.has_ended = False
        self.branches: dict[Branch, None] = {}
        # The branches that were left when the function ended, and have yet to clean up.
        self.leftovers: set[Branch] = set()
        self.just_failed: list[weakref.ref[Branch]] = []
        self.failed: list[weakref.ref[Branch]] = []
        self.unawaited = Unawaited()
        # The error of a branch that nothing will await.
        self.error: BaseException | None = None

    def begin(self, code: Coroutine[Any, Any, Any], context: contextvars.Context) -> None:
        context.run(CURRENT.set, self)
        self.root = self.start(code, context=context)

    def start(self, coroutine: Any, **options: Any) -> Branch:
        branch = Branch(coroutine, self, **options)
        self.branches[branch] = None
        branch.add_done_callback(self._note_end)
        return branch

    def cancel(self) -> None:
        self.is_cancelled = True
        self.root.cancel()

    def fail_with(self, error: BaseException) -> None:
        if self.error is None and not self.has_ended:
            self.error = error
            self.body.call_soon(self.root.cancel)
            self.body.unsettled[self] = None

    def _note_end(self, branch: Branch) -> None:
        del self.branches[branch]
        self.leftovers.discard(branch)
        if branch._exception is not None:
            self.body.setbacks += 1
        if branch is not self.root and branch.unseen_error is not None:
            self.just_failed.append(weakref.ref(branch))
        self.body.unsettled[self] = None

    def settle(self) -> None:
        """Runs when nothing else is ready, so whatever awaited a branch has had its result."""
        self._note_unseen_errors()
        if self.has_ended:
            return
        if self.error is not None and _is_a_bug(self.error):
            self.body.crash_with(_problems.crash(self.error))
        elif self.root.done() and not self.leftovers:
            self._end_if_alone()

    def _note_unseen_errors(self) -> None:
        for reference in self.just_failed:
            branch = reference()
            if branch is None or (error := branch.unseen_error) is None:
                continue
            if isinstance(_problems.leaves(error)[0], Restart):
                self.fail_with(error)
                continue
            self.failed.append(reference)
            if not branch.waiters:
                self.body.warn("a task has failed, and nothing has awaited it yet", error)
        self.just_failed.clear()

    def unseen_error(self) -> BaseException | None:
        errors = (branch.unseen_error for reference in self.failed if (branch := reference()) is not None)
        return next((error for error in errors if error is not None), None)

    def _end_if_alone(self) -> None:
        error = self._error_of_root()
        if error is not None and _is_a_bug(error):
            self.body.crash_with(_problems.crash(error))
        elif self.branches:
            self._warn_of_lost_effects(error)
            self._cancel_leftovers()
        else:
            self._end(error or self.unseen_error())

    def _error_of_root(self) -> BaseException | None:
        if not self.root.cancelled():
            return self.root.exception() or self.error
        if self.error is not None or self.is_cancelled:
            return self.error
        try:
            self.root.result()
        except asyncio.CancelledError as error:
            return error  # It has awaited a task that it cancelled itself.
        return None

    def _warn_of_lost_effects(self, error: BaseException | None) -> None:
        if self.root.cancelled() or not isinstance(error, Restart | None):
            return  # A failure or a cancel is meant to stop the rest.
        if steps := "`, `".join(dict.fromkeys(self.body.effects_awaited_by(self.branches))):
            advice = "await each task before the end, or cancel it if it is not needed"
            _host.get().log("warn", f"the function has ended, which cancels `{steps}`; {advice}")

    def _cancel_leftovers(self) -> None:
        """One at a time, since a second cancel, from a task's own parent, would cut its cleaning up short."""
        self.leftovers.update(self.branches)
        for branch in list(self.branches):
            if not branch.cancelling():
                branch.cancel()
                self.body.drain()

    def _end(self, error: BaseException | None) -> None:
        self.has_ended = True
        is_block = self.number in self.body.steps
        if is_block and not self.body.main.has_ended:
            self.unawaited.hand_over(self.body.main.unawaited)  # The code around it may await them.
        if error is not None and _is_a_bug(error):
            self.body.crash_with(_problems.crash(error))
        elif error is not None:
            self.body.end_with_error(self, _problems.leaves(error)[0])
        elif self.root.cancelled():
            self.body.end(self, {"do": "stopped"})
        elif crash := self.unawaited.check(self.body.setbacks):
            self.body.crash_with(crash)
        else:
            self.body.end_with_output(self, self.root.result())


def _is_a_bug(error: BaseException) -> bool:
    return not all(isinstance(leaf, Failure | Restart) for leaf in _problems.leaves(error))


class Routine:
    """The code of a block or handler, which the host asks to be run. What it gave last is kept as it was."""

    def __init__(self, code: Callable[[Any], Coroutine[Any, Any, Any]]) -> None:
        self.code = code
        self.context = contextvars.copy_context()
        self.has_output = False
        self.output: Any = None
        self.error: BaseException | None = None
