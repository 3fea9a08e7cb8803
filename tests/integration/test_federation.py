"""Distributed training over TLS on loopback. Participants that misbehave run in threads of this process."""

import asyncio
import os
import pickle
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from queue import Queue

import numpy as np
import pytest
from distributed.comm import CommClosedError, connect
from distributed.protocol.serialize import ToPickle

from tests.servers.deployment import TOCSIN
from tests.traffic import write_log
from tests.visitors import shop
from tocsin.engine.bundles import Bundle
from tocsin.engine.models import MODELS
from tocsin.errors import TocsinError, Unavailable
from tocsin.training.examples import Examples
from tocsin.training.federation import engine
from tocsin.training.federation.evaluate import join_as
from tocsin.training.federation.jobs import DESIGNS, Holding
from tocsin.training.federation.keys import Keys, write_keys
from tocsin.training.federation.participant import participate
from tocsin.training.federation.server import Terms, serve
from tocsin.training.pivot_logit import fit_pooled


@dataclass(frozen=True)
class Faulty(Holding):
    """Spoils its third gradient."""

    spoil: object = None
    answered: list | None = None

    def answer(self, step, question):
        self.answered.append(step)
        answer = super().answer(step, question)
        return self.spoil(answer) if len(self.answered) == 4 else answer


def die(answer):
    os._exit(9)


def rows(seed, size=300):
    rng = np.random.default_rng(seed)
    labels, width = rng.integers(5, size=size), len(MODELS["kdd"].trainable)
    matrix = rng.normal(size=(size, width)) + np.eye(5, width)[labels]
    return Examples(MODELS["kdd"], matrix.astype(np.float32), labels, np.full(size, ""))


class Federation:
    def __init__(self, folder, pool, names, **terms):
        self.folder, self.pool, ports = folder, pool, Queue()
        keys = Keys(write_keys(folder, names)[0], of_server=True)
        terms = Terms(**{"model": "kdd", "host": "127.0.0.1", "port": 0, "least": 1, "wait_seconds": 60} | terms)
        self.outcome = pool.submit(serve, terms, keys, lambda text: None, ports.put)
        self.address = f"127.0.0.1:{ports.get(timeout=60)}"

    def keys(self, name):
        return Keys(self.folder / f"{name}.pem", of_server=False)

    def join(self, name, holding, keys=None, seconds=30):
        return self.pool.submit(participate, self.address, keys or self.keys(name), holding, seconds)


@pytest.fixture
def federation(tmp_path):
    with engine.confined(), ThreadPoolExecutor(8) as pool:
        yield lambda *names, **terms: Federation(tmp_path, pool, names, **terms)


def test_commands_train_a_bundle_from_a_sites_logs(tmp_path):
    def start(*arguments):
        command = [*TOCSIN, "federate", *map(str, arguments)]
        return subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    write_keys(tmp_path, ["north"])
    processes = [server := start("serve", "--keys", "server.pem", "--out", "bundle", "--port", 0)]
    try:
        address = re.search(r"127.0.0.1:\d+", server.stderr.readline())[0]
        processes.append(start("join", address, write_log(tmp_path / "clicks.json", shop(20)), "--keys", "north.pem"))
        outputs = [process.communicate(timeout=300) for process in reversed(processes)]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert float(re.search(r"held out is (\d\.\d+)", " ".join(outputs[-1][0].split()))[1]) > 0.9
    bundle = Bundle(tmp_path / "bundle", "click")
    assert (bundle.population.users, len(bundle.population.tables)) == (0, 2)


def test_those_who_leave_stall_or_send_nonsense_are_left_out_and_leave_no_trace(federation):
    over = threading.Event()
    faults = {
        "huge": (lambda answer: 100 * answer, "outsized"),
        "nan": (lambda answer: np.append(answer[1:], np.nan), "not finite"),
        "short": (lambda answer: answer[1:], "is not 161 numbers"),
        "stalls": (lambda answer: over.wait(60) and answer, "no answer within"),
    }
    running, sound = federation("a", "b", "dies", *faults, round_seconds=3), [rows(0), rows(1, 900)]
    victim = join_as(running.address, running.folder / "dies.pem", Faulty(rows(2), rows(2), None, die, []))
    good = [running.join(name, Holding(own, own)) for name, own in zip("ab", sound, strict=True)]
    bad = [running.join(name, Faulty(rows(3), rows(3), None, spoil, [])) for name, (spoil, _) in faults.items()]
    outcome = running.outcome.result(120)
    over.set()
    victim.join()
    causes = {member.name: member.dropped for member in outcome.members}
    assert (causes["a"], causes["b"], causes["dies"], victim.exitcode) == (None, None, "it left", 9)
    assert [name for name, (_, words) in faults.items() if words not in causes[name]] == []
    pooled = fit_pooled(
        DESIGNS["kdd"], np.vstack([one.matrix for one in sound]), np.hstack([one.labels for one in sound])
    )
    assert outcome.parameters.coefficients == pytest.approx(pooled.coefficients, abs=1e-6)
    assert all("training is over" in one.result() for one in good)
    assert "outsized" in str(bad[0].exception())


def test_only_the_federations_keys_get_in_and_a_member_cannot_run_code(federation, tmp_path):
    running, holding = federation("a"), Holding(rows(0), rows(0))
    strange = write_keys(tmp_path / "other", ["a"])[1]
    # Its own key and certificate, but trusting the real server.
    certificate = "-----BEGIN CERTIFICATE-----"
    strange.write_text(
        strange.read_text().rpartition(certificate)[0]
        + certificate
        + (tmp_path / "a.pem").read_text().rpartition(certificate)[2]
    )
    with pytest.raises(Unavailable, match="cannot join"):
        running.join("a", holding, Keys(strange, of_server=False), 1).result()

    class Touch:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    async def send(message):
        comm = await connect(f"tls://{running.address}", **running.keys("a").security.get_connection_args("worker"))
        await comm.write(message)
        with suppress(CommClosedError):
            await asyncio.wait_for(comm.read(), 30)
        comm.abort()

    for message in ({"op": "run_function", "function": pickle.dumps(Touch())}, {"op": "x", "x": ToPickle(Touch())}):
        asyncio.run(send(message))
    assert "training is over" in running.join("a", holding).result()
    assert not (tmp_path / "ran").exists()
    assert (tmp_path / "a.pem").stat().st_mode & 0o077 == 0


def test_too_few_participants_or_logs_for_another_model_end_it_with_the_cause(federation):
    running = federation("a", model="click")
    with pytest.raises(TocsinError, match="trains the click model, but these logs are for kdd"):
        running.join("a", Holding(rows(0), rows(0))).result()
    with pytest.raises(Unavailable, match="0 participants are there, but training needs 1"):
        running.outcome.result()
