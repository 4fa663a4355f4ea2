"""The Python sample. The samples in the other languages have the same functions."""

import random
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

from windlass_guest import activity, http, sql


class Document(TypedDict):
    seen: NotRequired[list[Any]]


@activity
def stamp(document: Document) -> Document:
    document.setdefault("seen", []).append("python")
    return document


@activity(name="random")
def draw() -> float:
    return random.random()


@activity
def fail() -> int:
    return int("seven")


@dataclass
class Fetch:
    url: str


@activity
def fetch(page: Fetch) -> dict[str, object]:
    response = http.get(page.url)
    return {"status": response.status, "body": response.text}


@dataclass
class Note:
    database: str
    text: str


@activity
def note(note: Note) -> dict[str, int]:
    database = sql.Database(note.database)
    database.execute("CREATE TABLE IF NOT EXISTS notes (text text)")
    database.execute("INSERT INTO notes (text) VALUES ($1)", note.text)
    return database.query_one("SELECT count(*) AS count FROM notes")
