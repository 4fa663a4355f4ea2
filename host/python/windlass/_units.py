"""Times as the host reads them."""

import math
from datetime import date, datetime, timedelta

Duration = float | timedelta
"""A number is in seconds."""

Moment = str | date | timedelta


def seconds(duration: Duration) -> float:
    if isinstance(duration, str):
        raise TypeError(f"a length of time is a number of seconds or a timedelta, not {duration!r}")
    return duration.total_seconds() if isinstance(duration, timedelta) else duration


def duration_text(duration: Duration | str) -> str:
    if isinstance(duration, str):
        return duration
    return f"{max(0, math.ceil(seconds(duration) * 1000))}ms"


def moment_text(moment: Moment | None) -> str | None:
    """A datetime with no zone is local time, as elsewhere in Python."""
    if isinstance(moment, datetime):
        return moment.astimezone().isoformat()
    if isinstance(moment, date):
        return moment.isoformat()
    return None if moment is None else duration_text(moment)
