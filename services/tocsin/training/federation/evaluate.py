"""The `federation` protocol: eight uneven shards, each in a process of its own, against the pooled fit."""

import multiprocessing
import tempfile
from collections.abc import Sequence
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import numpy as np

from tocsin.training import kdd_data
from tocsin.training.clicks import examples, public
from tocsin.training.clicks.phases import fit_hmm
from tocsin.training.clicks.shipped import SETTINGS, before
from tocsin.training.examples import Examples, Indexes
from tocsin.training.federation import engine
from tocsin.training.federation.jobs import Holding, assess, split
from tocsin.training.federation.keys import Keys, write_keys
from tocsin.training.federation.participant import participate
from tocsin.training.federation.reporting import confusion_of, members_table
from tocsin.training.federation.server import Outcome, Terms, serve
from tocsin.training.pivot_logit import fit_pooled
from tocsin.training.quality import macro_f1
from tocsin.training.results import Results, Table, Track
from tocsin.training.shipped import kdd_examples

SHARDS = 8
# The sizes fall by this factor from shard to shard, and Dirichlet's parameter skews each class anew.
SHRINKING, EVENNESS = 0.7, 1.0


def _join(address: str, keys: Path, holding: Holding) -> None:
    participate(address, Keys(keys, of_server=False), holding, 120)


def join_as(address: str, keys: Path, holding: Holding) -> BaseProcess:
    """Start a participant in a process of its own."""
    process = multiprocessing.get_context("spawn").Process(target=_join, args=(address, keys, holding), daemon=True)
    process.start()
    return process


def federate(holdings: Sequence[Holding]) -> Outcome:
    """Over TLS on loopback, as the commands do it."""
    processes: list[BaseProcess] = []
    with tempfile.TemporaryDirectory() as folder:
        server_keys, *keys = write_keys(Path(folder), [f"shard-{number + 1}" for number in range(len(holdings))])

        def start(port: int) -> None:
            processes.extend(map(partial(join_as, f"{engine.LOOPBACK}:{port}"), keys, holdings))

        terms = Terms(holdings[0].training.model.name, engine.LOOPBACK, 0, len(holdings), wait_seconds=300)
        outcome = serve(terms, Keys(server_keys, of_server=True), lambda text: None, start)
    for process in processes:
        process.join(30)
    return outcome


def _homes(kinds: Indexes, rng: np.random.Generator) -> Indexes:
    """A shard for each unit. Every kind of unit is spread in proportions of its own."""
    homes, sizes = np.empty(len(kinds), np.intp), SHRINKING ** np.arange(SHARDS)
    for kind in np.unique(kinds):
        shares = rng.dirichlet(EVENNESS * SHARDS * sizes / sizes.sum()) + 0.2 * sizes / sizes.sum()
        homes[kinds == kind] = rng.choice(SHARDS, np.sum(kinds == kind), p=shares / shares.sum())
    return homes


def _click_shards(data: Path, seed: int) -> list[Holding]:
    """A user's rows, or those of a simulated run, all lie in one shard."""
    visits = before(public.pack(public.proxy_clicks(data)).events, np.inf)
    tried = examples.swap_users(visits, public.MONTHS, fit_hmm(visits, SETTINGS), SETTINGS, seed, tries=2)
    rows = examples.join([examples.of_trials(tried), examples.simulated(seed, SETTINGS)])
    _, firsts, groups = np.unique(rows.groups, return_index=True, return_inverse=True)
    kinds = np.where(np.isnan(rows.matrix[firsts, 0]), 1 + rows.labels[firsts], 0)
    homes = _homes(kinds, np.random.default_rng(seed))[groups]
    return [Holding(*split(rows.take(homes == shard), seed)) for shard in range(SHARDS)]


def _kdd_shards(data: Path, seed: int) -> list[Holding]:
    parts = list(map(kdd_examples, kdd_data.load(data / kdd_data.TRAINING_FILE).distinct().split(seed)))
    homes = np.split(
        _homes(np.concatenate([part.labels for part in parts]), np.random.default_rng(seed)), [len(parts[0])]
    )
    return [Holding(parts[0].take(homes[0] == shard), parts[1].take(homes[1] == shard)) for shard in range(SHARDS)]


def _compare(title: str, holdings: Sequence[Holding]) -> tuple[Table, dict[str, Any]]:
    outcome, design = federate(holdings), holdings[0].design

    def everywhere(training: Sequence[Examples]) -> float:
        pooled = fit_pooled(
            design, np.vstack([one.matrix for one in training]), np.concatenate([one.labels for one in training])
        )
        return macro_f1(np.sum([assess(design, pooled, holding.held) for holding in holdings], axis=0))

    counts = [confusion_of(member) for member in outcome.members]
    figures = {
        "macro_f1": macro_f1(np.sum(counts, axis=0)),
        "pooled_macro_f1": everywhere([holding.training for holding in holdings]),
        "shard_macro_f1": list(map(macro_f1, counts)),
        "alone_macro_f1": [everywhere([holding.training]) for holding in holdings],
        "rounds": outcome.rounds,
        "bytes": sum(member.sent + member.received for member in outcome.members),
    }
    return members_table(title, outcome), figures


def evaluate_federation(data: Path, seed: int, track: Track) -> Results:
    makers = {"clicks": _click_shards, "kdd": _kdd_shards}
    compared = {name: _compare(name, makers[name](data, seed)) for name in track(list(makers), "Federating")}
    rows = [
        [
            name, f"{own['macro_f1']:.4f}", f"{own['pooled_macro_f1']:.4f}",
            f"{min(own['alone_macro_f1']):.4f} to {max(own['alone_macro_f1']):.4f}", f"{own['bytes']:,}",
        ]
        for name, (_, own) in compared.items()
    ]  # fmt: skip
    summary = Table("Macro-F1 on all held rows", ["Data", "Federated", "Pooled", "One shard alone", "Bytes"], rows)
    return Results(
        "Distributed training",
        {name: own for name, (_, own) in compared.items()},
        [summary, *(table for table, _ in compared.values())],
        notes=["Of the clicks, the takeovers are other users' visits, and the scripts are SIMULATED."],
    )
