"""Dask, cut down to what parties that do not trust each other can share.

As it comes, Dask lets any member of a cluster run code on every other, and so read their data. Here its
scheduler and workers keep membership, heartbeats and TLS, but take no task, and nothing is unpickled.
"""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import dask.config

PROTOCOL = 1
"""Of questions and answers. A participant refuses a server that has another."""
LOOPBACK = "127.0.0.1"

_CONFIG: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.scheduler.work-stealing": False,
    "distributed.comm.compression": False,
}
_guards: list[None] = []


def _refuse_pickles(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "pickle.find_class" and _guards:
        raise PermissionError("a peer sent a pickle, which could run its code here")


sys.addaudithook(_refuse_pickles)


@contextmanager
def confined() -> Iterator[None]:
    """While this lasts, the whole process refuses to unpickle any class or function."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)  # Its tracebacks say less than the callers do.
    _guards.append(None)
    try:
        with dask.config.set(_CONFIG):
            yield
    finally:
        _guards.pop()


def allow_only(handlers: dict[str, Any], names: Iterable[str]) -> None:
    for name in handlers.keys() - set(names):
        del handlers[name]
