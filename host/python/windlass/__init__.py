"""Durable workflows for Python applications: an embedded host, workers and clients."""

from ._app import App
from ._blocking_client import Client, Instance
from ._call import Call, Cancelled, HistoryHandler, current_call
from ._client import AsyncClient
from ._errors import (
    ApiError,
    Conflict,
    Diagnostic,
    Error,
    Forbidden,
    HostRefused,
    InstanceCancelled,
    InstanceFaulted,
    InstanceSuspended,
    Invalid,
    NoOutput,
    NotFound,
    Overloaded,
    ReplyPending,
    RequestNotTaken,
    RequestRefused,
    RequestUnanswered,
    Unauthenticated,
    Unreachable,
    WaitTimeout,
)
from ._failure import Failure
from ._host import Host
from ._instance import AsyncInstance
from ._views import Affected, HistoryEntry, Receipt, State, Summary
from ._worker import Worker

__all__ = [
    "Affected",
    "ApiError",
    "App",
    "AsyncClient",
    "AsyncInstance",
    "Call",
    "Cancelled",
    "Client",
    "Conflict",
    "Diagnostic",
    "Error",
    "Failure",
    "Forbidden",
    "HistoryEntry",
    "HistoryHandler",
    "Host",
    "HostRefused",
    "Instance",
    "InstanceCancelled",
    "InstanceFaulted",
    "InstanceSuspended",
    "Invalid",
    "NoOutput",
    "NotFound",
    "Overloaded",
    "Receipt",
    "ReplyPending",
    "RequestNotTaken",
    "RequestRefused",
    "RequestUnanswered",
    "State",
    "Summary",
    "Unauthenticated",
    "Unreachable",
    "WaitTimeout",
    "Worker",
    "current_call",
]
