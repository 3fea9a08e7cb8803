"""The parameter server: a Dask scheduler that sends parameters out, and adds up the answers that pass its checks."""

import asyncio
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from distributed import Scheduler

from tocsin.engine.models import MODELS
from tocsin.errors import TocsinError, Unavailable
from tocsin.methods.pivot_logit import Floats, Parameters, Summary, flat
from tocsin.training.federation import engine
from tocsin.training.federation.checks import Checks, Refused
from tocsin.training.federation.jobs import ASSESS, DESIGNS, FIT
from tocsin.training.federation.keys import Keys
from tocsin.training.pivot_logit import fit


@dataclass(frozen=True)
class Terms:
    model: str
    host: str
    port: int
    least: int
    """The fewest participants that training goes on with."""
    wait_seconds: float = 600
    round_seconds: float = 60
    max_rows: int = 10_000_000


@dataclass
class Member:
    name: str
    address: str
    summary: Summary | None = None
    assessment: Floats | None = None
    sent: int = 0
    received: int = 0
    """Bytes of parameters and of sums, without Dask's framing and heartbeats."""
    dropped: str | None = None


@dataclass
class Outcome:
    parameters: Parameters
    members: list[Member]
    rounds: int

    @property
    def stayed(self) -> list[Member]:
        return [member for member in self.members if not member.dropped]


class _Changed(Exception):
    """A participant is gone, so the loss is another than the one that was being minimised."""


@dataclass
class _Session:
    scheduler: Any
    terms: Terms
    say: Callable[[str], None]
    members: dict[str, Member] = field(default_factory=dict)
    rounds: int = 0
    is_open: bool = True
    # An answer is known by its ticket, which only the participant that was asked has seen.
    tickets: dict[bytes, asyncio.Future[Any]] = field(default_factory=dict)

    @property
    def present(self) -> list[Member]:
        """In order of name, so that sums do not depend on who came first."""
        return [member for _, member in sorted(self.members.items()) if not member.dropped]

    async def register(self, comm: Any, **message: Any) -> None:
        """A participant goes by the name in its certificate, whatever it calls itself."""
        name = comm.stream.socket.getpeercert()["subject"][0][0][1]
        if not self.is_open or (name in self.members and self.members[name].address in self.scheduler.workers):
            cause = f"{name} has joined already" if self.is_open else "the training has begun"
            await comm.write({"status": "error", "message": cause, "time": time.time()})
            return
        self.members[name] = Member(name, message["address"])
        self.say(f"{name} has joined")
        await self.scheduler.add_worker(comm, **message | {"name": name, "resolve_address": False, "versions": {}})

    def answer(self, ticket: Any = None, vector: Any = None, **_: Any) -> None:
        if isinstance(ticket, bytes) and (waiting := self.tickets.get(ticket)) and not waiting.done():
            waiting.set_result(vector)

    async def gather(self, invited: int) -> None:
        deadline = time.monotonic() + self.terms.wait_seconds
        while len(self.scheduler.stream_comms) < invited and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        self.is_open = False

    def dismiss(self, member: Member, is_done: bool, text: str) -> None:
        if member.address in self.scheduler.stream_comms:
            self.scheduler.worker_send(member.address, {"op": "ending", "is_done": is_done, "text": text})
            self.scheduler.worker_send(member.address, {"op": "close"})

    async def _wait(self, member: Member, waiting: asyncio.Future[Any]) -> Any:
        deadline = time.monotonic() + self.terms.round_seconds
        while not waiting.done():
            if member.address not in self.scheduler.workers:
                raise Refused("it left")
            if time.monotonic() > deadline:
                raise Refused(f"it gave no answer within {self.terms.round_seconds:g} seconds")
            await asyncio.wait([waiting], timeout=0.1)
        return waiting.result()

    async def _ask_one(self, member: Member, step: str, question: Floats) -> Floats | None:
        model, checks = MODELS[self.terms.model], Checks(DESIGNS[self.terms.model], self.terms.max_rows)
        self.tickets[ticket := secrets.token_bytes(16)] = asyncio.get_running_loop().create_future()
        job, vector = (engine.PROTOCOL, model.name, model.trainable), question.astype("<f8").tobytes()
        if member.address in self.scheduler.stream_comms:
            message = {"op": "question", "ticket": ticket, "job": job, "step": step, "vector": vector}
            self.scheduler.worker_send(member.address, message)
            member.sent += len(vector)
        try:
            raw = await self._wait(member, self.tickets[ticket])
            if step == ASSESS:
                answer = member.assessment = checks.assessment(raw)
            elif member.summary is None or not len(question):
                answer = flat(summary := checks.summary(raw))
                member.summary = summary
            else:
                answer = checks.gradient(raw, member.summary, question)
        except Refused as cause:
            member.dropped = str(cause)
            self.say(f"{member.name} is left out: {cause}")
            self.dismiss(member, False, f"the server left this participant out: {cause}")
            return None
        finally:
            del self.tickets[ticket]
        member.received += answer.nbytes
        return answer

    async def ask(self, step: str, question: Floats) -> Floats:
        if len(self.present) < self.terms.least:
            raise Unavailable(f"{len(self.present)} participants are there, but training needs {self.terms.least}")
        self.rounds += 1
        answers = await asyncio.gather(*(self._ask_one(member, step, question) for member in self.present))
        if len(given := [answer for answer in answers if answer is not None]) < len(answers):
            raise _Changed
        total: Floats = np.sum(given, axis=0)
        return total

    async def train(self) -> Outcome:
        """When a participant goes, the fit starts over, so nothing that it sent is left in the model."""
        loop = asyncio.get_running_loop()

        def ask(question: Floats) -> Floats:
            return asyncio.run_coroutine_threadsafe(self.ask(FIT, question), loop).result()

        while True:
            with suppress(_Changed):
                parameters = await asyncio.to_thread(fit, DESIGNS[self.terms.model], ask)
                await self.ask(ASSESS, flat(parameters))
                return Outcome(parameters, [member for _, member in sorted(self.members.items())], self.rounds)


async def _serve(terms: Terms, keys: Keys, say: Callable[[str], None], listening: Callable[[int], None]) -> Outcome:
    scheduler: Any = Scheduler(
        host=terms.host,
        port=terms.port,
        protocol="tls",
        security=keys.security,
        dashboard=False,
        dashboard_address=f"{engine.LOOPBACK}:0",
        extensions={},
    )
    session = _Session(scheduler, terms, say)
    engine.allow_only(scheduler.handlers, ["heartbeat_worker"])
    engine.allow_only(scheduler.stream_handlers, ["keep-alive"])
    ignored = dict.fromkeys(["worker-status-change", "log-event"], lambda **_: None)
    scheduler.handlers["register-worker"] = session.register
    scheduler.stream_handlers |= {"answer": session.answer, **ignored}
    try:
        await scheduler
    except RuntimeError as error:
        raise TocsinError(f"cannot listen on {terms.host}:{terms.port}: {error.__cause__}") from None
    ending = False, "the server gave up the training"
    try:
        listening(scheduler.port)
        await session.gather(len(keys.trusted))
        outcome = await session.train()
        ending = True, f"the training is over after {outcome.rounds} rounds with {len(outcome.stayed)} participants"
        return outcome
    finally:
        for member in session.present:
            session.dismiss(member, *ending)
        await scheduler.close()


def serve(terms: Terms, keys: Keys, say: Callable[[str], None], listening: Callable[[int], None]) -> Outcome:
    """Waits for all whom the keys name, or until the wait is over. `listening` is told the port."""
    with engine.confined():
        return asyncio.run(_serve(terms, keys, say, listening))
