"""The options of steps, and the steps that run the workflow's own code: blocks and compensation handlers."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from typing import Any, TypedDict

from . import _activities, _declared, _options, _problems, _workflows
from ._body import Body
from ._failure import Failure
from ._options import Duration, Retry
from ._stretch import Restart, Routine

Handler = Callable[..., object]


class BlockOptions(TypedDict, total=False):
    """`timeout` bounds each attempt. `undo` is armed when the step completes, and gets its output.

    With `undo_if_attempted` it also runs if the outcome is unknown, on the step's input.
    """

    timeout: Duration | None
    undo: Handler | None
    undo_if_attempted: bool


class Options(BlockOptions, total=False):
    """A step is `repeatable` if repeating it is harmless, so that no save guards it."""

    retry: Retry | None
    repeatable: bool


def add_options(body: Body, command: dict[str, Any], options: Options, read: Callable[[Any], Any] | None) -> None:
    """`read` converts the step's output for its handler."""
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"a step has no option `{min(unknown)}`; it has {', '.join(Options.__annotations__)}")
    if (retry := options.get("retry")) is not None:
        command["retry"] = _options.policy(retry)
    if (timeout := options.get("timeout")) is not None:
        command["timeout"] = _options.seconds(timeout)
    if options.get("repeatable"):
        command["repeatable"] = True
    undo = options.get("undo")
    if options.get("undo_if_attempted"):
        if undo is None:
            raise TypeError("`undo_if_attempted` needs an `undo`")
        command["undoIfAttempted"] = True
        read = None  # The handler may get the input instead.
    if undo is not None:
        command["undo"] = add_handler(body, undo, read)


def add_handler(body: Body, handler: Handler, read: Callable[[Any], Any] | None) -> int:
    """An activity or a workflow is run as a step, and any other function as code."""
    if not callable(handler):
        if inspect.iscoroutine(handler):
            handler.close()
        raise TypeError("a handler is a function, such as `lambda held: flow.call(release, held)`, or an activity")

    async def undo(value: Any) -> None:
        declared = _declared.find(handler)
        if isinstance(declared, _activities.Function):
            await body.outcome(body.open({"do": "call", "name": name_of(body, declared), "input": value}))
        elif isinstance(declared, _workflows.Workflow):
            await body.outcome(body.open({"do": "child", "name": name_of(body, declared), "input": value}))
        else:
            arguments = [read(value) if read else value] if _needs_an_argument(handler) else []
            if inspect.isawaitable(work := handler(*arguments)):
                await work

    number = body.next_number()
    body.routines[number] = Routine(undo)
    return number


def _needs_an_argument(handler: Handler) -> bool:
    """One that has a default is left to it, as in `lambda line=line: …`."""
    parameters = inspect.signature(handler).parameters.values()
    return any(each.default is each.empty and each.kind <= each.VAR_POSITIONAL for each in parameters)


def name_of(body: Body, declared: _declared.Declared) -> str:
    if isinstance(declared, _workflows.Workflow):
        return declared.name.replace("_", "-")
    return f"{body.component}.{declared.name}"


async def run_block(body: Body, block: Callable[[], Awaitable[Any]], retry: Retry, options: Options) -> Any:
    if not callable(block):
        if inspect.iscoroutine(block):
            block.close()
        raise TypeError("each attempt calls the block anew, so pass the function itself: `flow.retry(pay, Retry())`")

    async def attempt(_input: object) -> Any:
        return await block()

    def own_output(output: Any) -> Any:
        """In a rerun, the host may know the output of a block that this body has not run."""
        return routine.output if routine.has_output else output

    routine = Routine(attempt)
    command: dict[str, Any] = {"do": "block", "retry": _options.policy(retry)}
    add_options(body, command, options, own_output)
    step = body.open(command)
    step.is_bounded = "timeout" in command or "duration" in command["retry"]
    body.routines[step.number] = routine
    try:
        output = await body.outcome(step)
    except asyncio.CancelledError:
        if step.news is None:
            await _wind_up(body, step.number)
        raise
    except Failure as failure:
        raise _as_raised(failure, routine.error) from None
    finally:
        if step.news is not None:
            del body.routines[step.number]
    if isinstance(routine.error, Restart):
        raise routine.error
    return own_output(output)


async def _wind_up(body: Body, number: int) -> None:
    """Waits until a block that was cancelled has cleaned up."""
    end = body.expect(number)
    end.is_bounded = True
    await end
    del body.routines[number]


def _as_raised(failure: Failure, raised: BaseException | None) -> Failure:
    """The exception that left the block keeps its class, unless the block has failed for another reason."""
    if not isinstance(raised, Failure):
        return failure
    sent = _problems.problem_of(raised)
    if any(sent.get(member) != failure.problem.get(member) for member in ("type", "status", "detail")):
        return failure
    raised.problem = raised._of_step = failure.problem
    return raised
