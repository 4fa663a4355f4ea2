"""JSON numbers that a float would change.

Such a number is read as an ordinary float, and its digits are noted under that object's identity. So a float that is
only passed on is written as it came, and one that is computed is not.
"""

import sys
from decimal import Decimal, InvalidOperation

_FLOAT_DIGITS = 15  # A float gives any number of this many digits back.
_FEWEST_TO_PRUNE = 1024


class _Notes:
    """Each note holds its float, so that no other object can take its id."""

    def __init__(self) -> None:
        self.by_id: dict[int, tuple[float, str]] = {}
        self.prune_at = _FEWEST_TO_PRUNE

    def add(self, number: float, digits: str) -> None:
        if len(self.by_id) >= self.prune_at:
            self.prune()
        self.by_id[id(number)] = (number, digits)

    def prune(self) -> None:
        """Drops the floats that only their note holds. A float can have no weak reference."""
        unused = (float("0.5"), "")
        least = sys.getrefcount(unused[0])
        self.by_id = {key: note for key, note in self.by_id.items() if sys.getrefcount(note[0]) > least}
        self.prune_at = max(_FEWEST_TO_PRUNE, 2 * len(self.by_id))


_notes = _Notes()


def keeping_value(digits: str) -> float:
    """Reads a number, and notes it if the float would be written as another number."""
    number = float(digits)
    is_short = len(digits) <= _FLOAT_DIGITS and "e" not in digits.lower()
    if not is_short and not _has_value(number, digits):
        _notes.add(number, digits)
    return number


def keeping_spelling(digits: str) -> float:
    """Reads a number, and notes it if the float would be written with other digits, as `1.10` would."""
    number = float(digits)
    if repr(number) != digits:
        _notes.add(number, digits)
    return number


def any_are_noted() -> bool:
    return bool(_notes.by_id)


def noted_digits(value: object) -> str | None:
    note = _notes.by_id.get(id(value))
    return note[1] if note else None


def digits_of(number: float) -> str:
    return noted_digits(number) or str(number)


def exact(number: float) -> float | Decimal:
    """The float, or a Decimal if that was read from a number that it cannot hold."""
    digits = noted_digits(number)
    return Decimal(digits) if digits and not _has_value(number, digits) else number


def forget_unused() -> None:
    if _notes.by_id:
        _notes.prune()


def _has_value(number: float, digits: str) -> bool:
    shortest = repr(number)
    try:
        return shortest == digits or Decimal(shortest) == Decimal(digits)
    except InvalidOperation:  # The exponent is beyond even a Decimal.
        return False
