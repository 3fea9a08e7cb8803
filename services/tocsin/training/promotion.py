"""The evidence on which a candidate bundle may replace the active one."""

from collections.abc import Sequence

import numpy as np

from tocsin.config import InputSettings, Settings
from tocsin.engine.bundles import Bundle
from tocsin.engine.models import MODELS
from tocsin.errors import TocsinError
from tocsin.events import Batch, Flow, Source
from tocsin.events.flows import STATES
from tocsin.formats.reader import Reader
from tocsin.training import simulation
from tocsin.training.comparison import Comparison, Contender, Tolerance, compare
from tocsin.training.holdout import Holdout
from tocsin.training.labels import BENIGN, UNSCORED
from tocsin.training.logs import Log, examples_of

REAL = Tolerance(gain=0.05, separation=0.1)
# Simulated traffic can only show that a model is broken, such as one trained on labels the wrong way round.
SIMULATED = Tolerance(gain=1, separation=0.3)


def _simulated_log() -> Log:
    """The Internet's background scanning is neither planted nor benign, so it gets no label."""
    quiet, lines = set(simulation.office_log(0, hosts=10, attacks=False)), simulation.office_log(0, hosts=10)
    events = Reader(InputSettings()).read(lines).batches[Flow.stream].events
    labels = np.array([line not in quiet for line in lines], np.intp)
    labels[(labels == BENIGN) & (events["state"] == STATES.index("REJ"))] = UNSCORED
    return Log("simulation", Batch(events, {0: Source("simulation")}), labels)


def _rows_of(logs: Sequence[Log], settings: Settings) -> Holdout:
    examples = examples_of(logs, settings)
    if not len(examples):
        raise TocsinError("no event of the logs to compare on has a label")
    return Holdout(list(examples.model.trainable), examples.matrix, examples.labels > 0)


def comparisons(active: Bundle, candidate: Bundle, logs: Sequence[Log], settings: Settings) -> list[Comparison]:
    """On the user's labelled logs, on the validation rows of either bundle, and on simulated traffic."""

    def on(data: str, rows: Holdout, tolerance: Tolerance, owner: Bundle | None = None) -> Comparison:
        old, new = (
            Contender(
                rows.unseen if one is owner and rows.unseen is not None else rows.scores(one), one.manifest.threshold
            )
            for one in (active, candidate)
        )
        return compare(data, rows.attacks, old, new, tolerance)

    found = [on("your logs", _rows_of(logs, settings), REAL)] if logs else []
    for owner, whose in ((candidate, "candidate"), (active, "active bundle")):
        if held := Holdout.of(owner):
            found.append(on(f"the {whose}'s validation rows", held, REAL, owner))
    if (simulated := _simulated_log()).model is MODELS[candidate.manifest.name]:
        found.append(on("simulated traffic", _rows_of([simulated], Settings.model_construct()), SIMULATED))
    return found
