"""A site's side: a Dask worker that answers the server's questions, over the connection that it opened."""

import asyncio
import tempfile
from typing import Any

import numpy as np
from distributed import Worker

from tocsin.errors import TocsinError, Unavailable
from tocsin.training.federation import engine
from tocsin.training.federation.jobs import Holding
from tocsin.training.federation.keys import Keys


async def _participate(address: str, keys: Keys, holding: Holding, wait_seconds: float, scratch: str) -> str:
    worker: Any = Worker(
        f"tls://{address}",
        name=keys.name,
        security=keys.security,
        host=engine.LOOPBACK,
        dashboard_address=f"{engine.LOOPBACK}:0",
        nthreads=1,
        memory_limit=0,
        extensions={},
        local_directory=scratch,
        death_timeout=wait_seconds,
    )
    endings: list[tuple[bool, str]] = []
    own = engine.PROTOCOL, holding.training.model.name, holding.training.model.trainable

    async def question(ticket: bytes, job: Any, step: str, vector: bytes) -> None:
        if job == own:
            answer = (await asyncio.to_thread(holding.answer, step, np.frombuffer(vector, "<f8"))).astype("<f8")
            worker.batched_send({"op": "answer", "ticket": ticket, "vector": answer.tobytes()})
        else:
            cause = (
                f"the {job[1]} model, but these logs are for {own[1]}" if job[1] != own[1] else "with another release"
            )
            endings.append((False, f"the server trains {cause}"))
            worker.loop.add_callback(worker.close)

    engine.allow_only(worker.handlers, [])
    engine.allow_only(worker.stream_handlers, ["close", "worker-status-change", "remove-worker"])
    worker.stream_handlers |= {"question": question, "ending": lambda is_done, text: endings.append((is_done, text))}
    try:
        await worker
    except (TimeoutError, RuntimeError, OSError) as error:
        cause = error.__cause__ or error
        reason = "it did not answer, or does not know these keys" if isinstance(cause, OSError) else str(cause)
        raise Unavailable(f"cannot join the server at {address}: {reason}") from None
    await worker.finished()
    if not endings:
        raise Unavailable(f"the server at {address} went away before the training was over")
    if not endings[0][0]:
        raise TocsinError(ascii(endings[0][1])[1:-1])
    return ascii(endings[0][1])[1:-1]


def participate(address: str, keys: Keys, holding: Holding, wait_seconds: float) -> str:
    """Blocks until the training is over, and gives the server's last word."""
    with engine.confined(), tempfile.TemporaryDirectory() as scratch:
        return asyncio.run(_participate(address, keys, holding, wait_seconds, scratch))
