"""The gateway as a service, on Kafka and Redis."""

import logging
import sys
import time
from contextlib import ExitStack, closing

from tocsin.adapters.fleet import RedisFleet
from tocsin.adapters.publisher import Publisher
from tocsin.adapters.redis import StateStore
from tocsin.adapters.snapshots import RedisSnapshots
from tocsin.apps.gateway.access import require_safe
from tocsin.apps.gateway.ingest import Ingest
from tocsin.apps.gateway.logins import Logins
from tocsin.apps.gateway.server import Server, handlers
from tocsin.apps.gateway.vitals import Fleet
from tocsin.apps.lineup import Lineup
from tocsin.config import Settings
from tocsin.detectors.contract import View
from tocsin.engine.assessor import CONSULTED, Assessor
from tocsin.engine.bundles import Bundle
from tocsin.engine.fleet import ClusterHead
from tocsin.engine.library import Library

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
# An assessment lets go of the interpreter some twenty times, and may wait this long for it at each.
SWITCH_SECONDS = 0.0005


class Gateway:
    """Calls are served by gRPC's own threads. It is ready without Kafka or Redis, since logins still need answers."""

    is_ready = True

    def __init__(self, settings: Settings, stack: ExitStack) -> None:
        require_safe(settings.gateway)  # Before the wait for compiled code.
        sys.setswitchinterval(SWITCH_SECONDS)
        library = Library(settings.models)
        self._lineups = {view: Lineup(library, view.model) for view in CONSULTED if view.model}
        store = stack.enter_context(closing(StateStore(settings)))
        snapshots = stack.enter_context(closing(RedisSnapshots(settings)))
        logins = Logins(settings.gateway, Assessor(settings, snapshots, self._bundle), store.intruders)
        ingest = Ingest(settings, stack.enter_context(closing(Publisher(settings.kafka))))
        head = ClusterHead(settings.vitals, stack.enter_context(closing(RedisFleet(settings))))
        methods = handlers(ingest, logins) | Fleet(settings.gateway, head, ingest).handlers()
        server = stack.enter_context(closing(Server(settings.gateway, methods)))
        log.info("serving gRPC", extra={"address": server.address})

    def poll(self) -> None:
        time.sleep(POLL_SECONDS)

    def process(self, batch: None) -> None:
        for lineup in self._lineups.values():
            lineup.refresh()

    def _bundle(self, view: View) -> Bundle | None:
        return self._lineups[view].active if view.model else None
