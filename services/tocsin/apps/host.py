"""Running services in a Faust app, with metrics, probes and a clean stop."""

import asyncio
import logging
import signal
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any, Protocol, TypeAlias, TypeVar

import faust
from faust.app.base import BootStrategy
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from tocsin.adapters import metrics
from tocsin.config import ServiceSettings
from tocsin.errors import TocsinError, Unavailable

log = logging.getLogger(__name__)

MAX_BACKOFF_SECONDS = 5

Result = TypeVar("Result")


class Service(Protocol):
    """Its methods may block, and are called in turn on one thread.

    When one raises `Unavailable` the service is closed and made anew, so it starts over from what it has
    committed. Any other exception ends the process.
    """

    @property
    def is_ready(self) -> bool: ...

    def poll(self) -> Any:
        """The next batch. Returns within a moment, even if that is empty."""

    def process(self, batch: Any) -> None:
        """Work on a batch and commit it."""


Opener: TypeAlias = Callable[[ExitStack], Service]
"""Makes a service, and leaves on the stack whatever must be closed after it."""


class _WithoutTransport(BootStrategy):
    """Faust's own consumer handles one event at a time, and commits it even if its agent raised."""

    enable_kafka = False


class _App(faust.App):
    BootStrategy = _WithoutTransport
    logger = logging.getLogger("faust.app")


class _Loop:
    """Feeds one service's batches through a channel to its agent, one at a time."""

    def __init__(self, app: faust.App, name: str, opener: Opener) -> None:
        self.name = name
        self.problem: str | None = "starting"
        self.beat = time.monotonic()
        self._opener = opener
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=name)
        self._failures = 0
        self._channel = app.channel()
        app.agent(self._channel, name=name)(self._agent)
        metrics.RESTARTS.labels(name)
        metrics.READY.labels(name).set_function(lambda: self.problem is None)

    async def run(self, stop: asyncio.Event) -> None:
        while not stop.is_set():
            stack = ExitStack()
            try:
                await self._feed(await self._call(self._opener, stack), stop)
            except Unavailable as error:
                self.problem, self._failures = str(error), self._failures + 1
                metrics.RESTARTS.labels(self.name).inc()
                log.warning("starting over", extra={"service": self.name, "cause": str(error)})
            finally:
                await self._call(stack.close)
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), min(0.1 * 2 ** min(self._failures, 10), MAX_BACKOFF_SECONDS))

    async def _feed(self, service: Service, stop: asyncio.Event) -> None:
        while not stop.is_set():
            batch = await self._call(service.poll)
            done = asyncio.get_running_loop().create_future()
            await self._channel.put((service, batch, done))  # type: ignore[arg-type]
            await done
            if self.problem and service.is_ready:
                self.problem, self._failures = None, 0
                log.info("ready", extra={"service": self.name})

    async def _agent(self, stream: Any) -> None:
        async for service, batch, done in stream:
            started = time.monotonic()
            try:
                await self._call(service.process, batch)
            except Exception as error:  # noqa: BLE001 (raised again by the feeder, which waits on `done`)
                done.set_exception(error)
            else:
                done.set_result(None)
            if batch:
                metrics.BATCH_SECONDS.labels(self.name).observe(time.monotonic() - started)

    async def _call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)
        finally:
            self.beat = time.monotonic()


def _add_pages(app: faust.App, loops: list[_Loop], stall_seconds: float) -> None:
    def verdict(web: Any, problems: Mapping[str, str | None]) -> Any:
        healthy = not any(problems.values())
        return web.json({name: cause or "ok" for name, cause in problems.items()}, status=200 if healthy else 503)

    async def scrape(web: Any, request: Any) -> Any:
        return web.bytes(generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def liveness(web: Any, request: Any) -> Any:
        oldest = time.monotonic() - stall_seconds
        return verdict(web, {loop.name: "stalled" if loop.beat < oldest else None for loop in loops})

    async def readiness(web: Any, request: Any) -> Any:
        return verdict(web, {loop.name: loop.problem for loop in loops})

    for path, page in {"/metrics": scrape, "/healthz": liveness, "/readyz": readiness}.items():
        app.page(path)(page)


async def _serve(name: str, openers: Mapping[str, Opener], settings: ServiceSettings, port: int, folder: str) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    app = _App(
        f"tocsin-{name}",
        datadir=folder,
        web_bind=settings.host,
        web_host=settings.host,
        web_port=port,
        loop=asyncio.get_running_loop(),
    )
    loops = [_Loop(app, *service) for service in openers.items()]
    _add_pages(app, loops, settings.stall_seconds)
    try:
        await app.start()
    except OSError as error:
        raise TocsinError(f"cannot listen on {settings.host}:{port} (service.port): {error.strerror}") from None
    app.flow_control.resume()
    log.info("started", extra={"services": list(openers), "host": settings.host, "port": port})
    tasks = [asyncio.create_task(loop.run(stop)) for loop in loops]
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    stop.set()
    await asyncio.wait(tasks)
    await app.stop()
    for task in tasks:
        task.result()


def host(name: str, openers: Mapping[str, Opener], settings: ServiceSettings, port: int) -> int:
    """Run until SIGTERM, finish the batches in hand, and return the exit status."""
    try:
        with tempfile.TemporaryDirectory() as folder:  # Faust insists on a folder, though it has no tables here.
            asyncio.run(_serve(name, openers, settings, port, folder))
    except TocsinError as error:
        log.critical("refusing to run", extra={"cause": str(error)})
        return 2
    except Exception:
        log.exception("crashed")
        return 1
    log.info("stopped")
    return 0
