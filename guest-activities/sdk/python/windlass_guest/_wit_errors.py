"""The errors that the generated bindings raise."""

from typing import TypeVar

from componentize_py_types import Err

T = TypeVar("T")


def payload(error: Err[T]) -> T:
    """Takes what a caught error holds. Every handler of one must call this.

    The bindings raise the error from a variable, so it and its traceback form a cycle. That would keep the variables
    of every function under way, such as a whole body, until the cycle collector happens to run.
    """
    error.with_traceback(None)
    return error.value
