"""The workflow `__name__.welcome`, and the activity that it calls."""

from dataclasses import dataclass

from windlass_guest import Retry, activity, flow, workflow


@dataclass
class Person:
    name: str


@activity
def greet(person: Person) -> dict[str, str]:
    """Greets someone by name."""
    return {"greeting": f"Hello, {person.name}!"}


@workflow
async def welcome(person: Person) -> dict[str, str]:
    """Greets someone, and waits a second. After a crash it goes on where it was."""
    greeting = await flow.call(greet, person, retry=Retry(count=3, delay=1, exponential=True))
    await flow.sleep(1)
    return greeting
