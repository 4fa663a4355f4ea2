"""Workflows call these functions as `__name__.FUNCTION`."""

from dataclasses import dataclass

from windlass_guest import activity


@dataclass
class Person:
    name: str


@activity
def greet(person: Person) -> dict[str, str]:
    """Greets someone by name."""
    return {"greeting": f"Hello, {person.name}!"}
