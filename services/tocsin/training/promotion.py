"""The evidence on which a candidate bundle may replace the active one."""

from collections.abc import Sequence

import numpy as np

from tocsin.config import Settings
from tocsin.engine.bundles import Bundle
from tocsin.engine.models import MODELS
from tocsin.events import Batch, Source
from tocsin.formats.reader import Reader
from tocsin.training import simulation
from tocsin.training.comparison import Comparison, compare
from tocsin.training.holdout import Holdout
from tocsin.training.logs import Log, examples_of

# Simulated traffic only shows that a model is broken, such as one trained on labels the wrong way round.
SIMULATED_TOLERANCE = 1.0


def _simulated_log() -> Log:
    defaults, quiet = Settings.model_construct(), set(simulation.office_log(0, hosts=10, attacks=False))
    lines = simulation.office_log(0, hosts=10)
    batch = Batch(Reader(defaults.input).read(lines).events, {0: Source("simulation")})
    return Log("simulation", batch, np.array([line not in quiet for line in lines], np.intp))


def _rows_of(logs: Sequence[Log], settings: Settings) -> Holdout:
    examples = examples_of(logs, settings)
    return Holdout(list(examples.model.trainable), examples.matrix, examples.labels > 0)


def comparisons(active: Bundle, candidate: Bundle, logs: Sequence[Log], settings: Settings) -> list[Comparison]:
    """On the user's labelled logs, on the validation rows of either bundle, and on simulated traffic."""
    found = []
    if logs:
        rows = _rows_of(logs, settings)
        found.append(compare("your logs", rows.attacks, rows.flags(active), rows.flags(candidate)))
    if (held := Holdout.of(candidate)) and held.flagged is not None:
        found.append(compare("the candidate's validation rows", held.attacks, held.flags(active), held.flagged))
    if (held := Holdout.of(active)) and held.flagged is not None:
        found.append(compare("the active bundle's validation rows", held.attacks, held.flagged, held.flags(candidate)))
    if (simulated := _simulated_log()).model is MODELS[candidate.manifest.name]:
        rows = _rows_of([simulated], Settings.model_construct())
        flags = rows.flags(active), rows.flags(candidate)
        found.append(compare("simulated traffic", rows.attacks, *flags, tolerance=SIMULATED_TOLERANCE))
    return found
