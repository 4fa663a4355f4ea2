"""Values that say how a step is taken."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

Duration = float | timedelta
"""Seconds, or a `timedelta`."""

# About a century, which stands for `math.inf`.
_LONGEST_SECONDS = 3e9


def seconds(duration: Duration) -> float:
    """A time that has passed already is 0."""
    count = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not isinstance(count, int | float) or count != count:
        raise TypeError(f"a duration is a number of seconds or a timedelta, not {duration!r}")
    return min(max(count, 0), _LONGEST_SECONDS)


def in_language(duration: Duration) -> dict[str, int]:
    """As a workflow in YAML would write it."""
    return {"milliseconds": round(seconds(duration) * 1000)}


def given(members: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value is not None}


@dataclass(frozen=True)
class Retry:
    """Repeats what has failed, unless the failure is permanent.

    `count` is the number of retries, and `duration` bounds all attempts; with neither it goes on until it succeeds.
    With `exponential`, the `delay` doubles each time, up to `max_delay`. Up to `jitter` is added to each wait.
    """

    count: int | None = None
    delay: Duration = 1
    exponential: bool = False
    max_delay: Duration | None = None
    jitter: Duration | None = None
    duration: Duration | None = None

    def __post_init__(self) -> None:
        if self.count is not None and not (type(self.count) is int and 0 <= self.count < 2**32):
            raise ValueError(f"a Retry's count is a whole number from 0, not {self.count!r}")


def policy(retry: Retry) -> dict[str, Any]:
    if not isinstance(retry, Retry):
        raise TypeError(f"`retry` takes a Retry, such as Retry(count=3), not {retry!r}")
    times = {"delay": retry.delay, "maxDelay": retry.max_delay, "jitter": retry.jitter, "duration": retry.duration}
    members = given({"count": retry.count, "exponential": bool(retry.exponential)})
    return members | {name: seconds(time) for name, time in given(times).items()}


@dataclass(frozen=True)
class Secret:
    """A header's value that the host fills in, after `prefix`. The workflow lists the name in its `secrets`."""

    name: str
    prefix: str = ""
