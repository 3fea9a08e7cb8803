"""Building the bundles of the `sensor` model: the networks, and the paper's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tocsin.detectors.contract import Observation, Scores
from tocsin.detectors.vitals import PATIENT, lane
from tocsin.detectors.vitals.patient import SCORE
from tocsin.engine.bundles import Bundle, Graph, attack_scores, feature_matrix
from tocsin.events.vitals import CHANNELS
from tocsin.training.bundling import describe, write_bundle
from tocsin.training.documents import as_markdown
from tocsin.training.results import Results, Table, Track
from tocsin.training.vitals import measures, networks, paper, recordings
from tocsin.training.vitals.examples import examples
from tocsin.training.vitals.faults import Protocol, inject
from tocsin.training.vitals.measures import Scorer
from tocsin.training.vitals.recordings import Recording

FOLDS = 3
# Under the evaluation's limit of 0.25, since other patients will differ from those that set the threshold.
FALSE_ALERTS_PER_HOUR = 0.2
# A network's fault lasts while its score stays at this.
LASTING = 0.45
_CREDIT = (
    "Data: the PhysioNet/Computing in Cardiology Challenge 2009 (Moody and Lehman, from MIMIC II){}. "
    "EVERY FAULT OF A PATIENT'S SENSOR IN IT WAS INJECTED, since no public recording has real ones labelled. "
    "Tocsin is not a medical device, and this model replaces no clinical alarm."
)
_NETWORK_NOTES = (
    "Scores each sensor of a patient from 0 (sound) to 1 (faulty), and names the likely kind of fault. A reading's "
    "score is that of its worst sensor. It sees rolling baselines, agreement between channels, flat and repeated "
    "runs and PCA reconstruction error. `make models` rebuilds it.",
    f"Method: a neural network for each sensor, with hidden layers of {' and '.join(map(str, networks.LAYERS))}. "
    "It learnt from the training patients alone, also as rounded, thinned, rescaled and reversed copies. Temperature "
    "by the minute, cuff pressures, some calm patients and some crises are simulated.",
    "Each patient below was scored by networks that had not seen them. The features, the networks' sizes and the "
    "threshold were chosen on those same patients, which flatters the figures.",
    _CREDIT.format(
        ", the Challenge 2019 (Reyna et al.), the BIDMC data set (Pimentel et al.) and the first "
        f"{recordings.TESTBED_TRAINING_SHARE:.0%} of the rows of WUSTL-EHMS-2020 (Hady et al.)"
    ),
)
_PAPER_NOTES = (
    "The method of Yaseen, Hadad and Taha (ICoDSA 2021): impute, denoise, scale, standardise, PCA and logistic "
    "regression, on the raw channels of one reading. `make models` rebuilds it.",
    "IT IS BARELY BETTER THAN CHANCE. A linear model cannot flag both too high and too low, and it knows no "
    "patient's own baseline. It blames the most extreme channel, and calls every fault an offset. The figures are "
    "for the patients that it was trained on.",
    _CREDIT.format(""),
)


@dataclass(frozen=True)
class Unbundled:
    """A graph that has no bundle yet."""

    graph: Graph
    names: Sequence[str]
    threshold: float = 1
    least_threshold: float = 1

    def score(self, observation: Observation) -> Scores:
        probabilities = self.graph(feature_matrix(observation.features, self.names))
        values, own = attack_scores(probabilities), probabilities[observation.scored]
        return Scores(values, SCORE, self.threshold, self.least_threshold, lambda features, against=None: [], own)


Trial = Sequence[tuple[Recording, Scorer]]


def quiet_thresholds(trial: Trial, lasting: float = 1, per_hour: float = FALSE_ALERTS_PER_HOUR) -> tuple[float, float]:
    """The lowest that keep to so many false alerts on the untouched recordings."""
    hours, (low, high) = sum(recording.hours for recording, _ in trial), (0.0, 1.0)
    for _ in range(4):
        steps = np.linspace(low, high, 11).round(4).tolist()
        pairs = [(step, min(step, lasting)) for step in steps[1:-1]]
        runs = (measures.run(recording.batch(), scorer, pairs) for recording, scorer in trial)
        counts = np.sum([[measures.alerts(run.flagged) for run in own] for own in runs], axis=0)
        noisy = int(np.flatnonzero(np.append(np.inf, counts) > per_hour * hours)[-1])
        low, high = steps[noisy : noisy + 2]
    return high, min(high, lasting)


def _bundle(out: Path, onnx: bytes, names: Sequence[str], trial: Trial, method: str, notes: Sequence[str]) -> Bundle:
    thresholds, rng = quiet_thresholds(trial, LASTING if names == lane.NAMES else 1), np.random.default_rng(1)
    rows, sound, false = [], [], 0
    for is_disguised in (False, True):
        tallies = []
        for recording, scorer in trial:
            altered, episodes = inject(recording, Protocol(is_disguised=is_disguised), rng)
            tallies.append(measures.tally(measures.run(altered.batch(), scorer, [thresholds])[0].suspects, episodes))
        found = measures.rates(np.array(tallies))
        rows.append(["disguised" if is_disguised else "plain", *(f"{found[name]:.3f}" for name in ("recall", "f1"))])
    for recording, scorer in trial:
        false += measures.alerts(measures.run(recording.batch(), scorer, [thresholds])[0].flagged)
        sound.append(feature_matrix(measures.observe(recording.batch()).features[::10].copy(), names))
    per_hour = false / sum(recording.hours for recording, _ in trial)
    title = f"At a threshold of {thresholds[0]:.4f}, with {per_hour:.2f} false alerts a patient-hour"
    card = Results(
        f"The {out.name} model", {}, [Table(title, ["Faults", "Episode recall", "F1"], rows)], notes=[*notes]
    )
    return write_bundle(
        out,
        {"model.onnx": onnx, "CARD.md": as_markdown(card).encode()},
        None,
        name=SCORE,
        method=method,
        balance="none" if names == lane.NAMES else "full",
        classes=list(PATIENT.classes),
        features=list(names),
        threshold=thresholds[0],
        least_threshold=thresholds[1],
        **describe(Graph(onnx), names, np.vstack(sound)),
    )


def rebuild(data: Path, out: Path, track: Track) -> list[Bundle]:
    patients, trial, onnx = recordings.by_minute(data, "train"), [], b""
    with threadpool_limits(1):  # Sums then come out the same in every run.
        taught = examples(data, seed=0)
        for fold in track([*range(FOLDS), None], "Training the sensors' networks"):
            chosen = ((one.patients < 0) | (one.patients % FOLDS != fold) for one in taught)
            onnx = networks.graph_of([networks.fit(*pair, seed=0) for pair in zip(taught, chosen, strict=True)])
            scorer = Unbundled(Graph(onnx), lane.NAMES)
            trial += [(one, scorer) for number, one in enumerate(patients) if number % FOLDS == fold]
        linear = paper.fit(patients, seed=0).graph()
    own = [(one, Unbundled(Graph(linear), CHANNELS)) for one in patients]
    return [
        _bundle(out / SCORE, onnx, lane.NAMES, trial, "network", _NETWORK_NOTES),
        _bundle(out / f"{SCORE}-paper", linear, CHANNELS, own, "pca-logistic", _PAPER_NOTES),
    ]
