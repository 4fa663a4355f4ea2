"""What the host says about instances. `/v1/openapi.json` describes each member."""

from datetime import datetime
from typing import Any

from msgspec import Struct


class Summary(Struct, rename="camel", frozen=True):
    """An instance in a list."""

    id: str
    status: str
    namespace: str
    workflow: str
    version: str
    task: str | None
    error_type: str | None
    parent: str | None
    created_at: datetime
    updated_at: datetime
    wake_at: datetime | None
    has_mail: bool
    blocked: str | None
    history_length: int
    resumable: bool
    labels: dict[str, str | list[str]]
    run: int
    previous_run: str | None


class State(Summary, frozen=True):
    """An instance as of its last save."""

    input: Any
    output: Any
    error: dict[str, Any] | None
    context: Any
    waiting_for: list[dict[str, Any]]
    queries: list[str]
    winding_up: bool
    rerun_of: str | None
    reruns: list[str]
    outdated: bool
    deployment: str


class HistoryEntry(Struct, frozen=True):
    """One thing that an instance has done."""

    at: datetime
    event: str
    task: str | None = None
    activity: str | None = None
    data: Any = None
    input: Any = None
    context: Any = None
    by: str | None = None
    activation: int | None = None
    parent: int | None = None
    index: int | None = None
    attempt: int | None = None


class Receipt(Struct, frozen=True):
    """An event is durable. `instance` and `started` are set by `send_or_start`."""

    id: str
    duplicate: bool
    recipients: int
    instance: str | None = None
    started: bool = False


class Affected(Struct):
    """The instances that an action applied to. `current`, `pending` and `refused` are set by `migrate`."""

    ids: list[str] = []
    skipped: list[dict[str, Any]] = []
    notes: list[str] = []
    current: int = 0
    pending: list[str] = []
    refused: list[dict[str, Any]] = []


class AffectedPage(Affected):
    next: str | None = None


class SummaryPage(Struct):
    instances: list[Summary]
    next: str | None


class HistoryPage(Struct):
    entries: list[HistoryEntry]
    total: int
