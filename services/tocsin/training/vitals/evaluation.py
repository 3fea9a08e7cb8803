"""The `vitals` protocol: the shipped detector and the paper's model, on patients that neither has seen."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import ttest_rel

from tocsin.config import ModelSettings
from tocsin.detectors.vitals.alarms import KINDS
from tocsin.detectors.vitals.patient import SCORE
from tocsin.engine.bundles import Bundle, Graph
from tocsin.engine.library import Library
from tocsin.events.vitals import CHANNELS, PRESSURE
from tocsin.training.quality import bootstrap
from tocsin.training.results import Results, Table, Track
from tocsin.training.vitals import measures, paper, recordings
from tocsin.training.vitals.faults import Episode, Protocol, inject
from tocsin.training.vitals.measures import Run, Scorer, rates, tally
from tocsin.training.vitals.recordings import Recording, total_hours
from tocsin.training.vitals.shipped import Unbundled, quiet_thresholds
from tocsin.training.vitals.testbed import evaluate_testbed
from tocsin.training.vitals.transport import Fleet, apart

# Each patient's faults are drawn so many times.
DRAWS = 5
_PAPER_RATES = ("detection_rate", "accuracy", "fpr", "fnr", "precision", "f1")

Injected = list[list[tuple[Recording, list[Episode]]]]
"""For each patient, each draw."""
Detect = Callable[[Recording], Run]
Figures = dict[str, Any]


@dataclass(frozen=True)
class Part:
    figures: Figures
    tables: list[Table]


def _injected(patients: Sequence[Recording], protocol: Protocol, seed: int) -> Injected:
    rng = np.random.default_rng([seed, protocol.is_disguised])
    return [[inject(one, protocol, rng) for _ in range(DRAWS)] for one in patients]


def _detecting(scorer: Scorer) -> Detect:
    return lambda recording: measures.run(recording.batch(), scorer)[0]


def _tallies(injected: Injected, detect: Detect) -> NDArray[np.float64]:
    """A row for each patient."""
    return np.array([np.sum([tally(detect(one).suspects, faults) for one, faults in own], axis=0) for own in injected])


def _false_alerts(patients: Sequence[Recording], detect: Detect) -> NDArray[np.float64]:
    """For each patient, alerts and hours."""
    return np.array([(measures.alerts(detect(one).flagged), one.hours) for one in patients])


def _ratio(pairs: NDArray[np.float64]) -> float:
    return float(pairs[:, 0].sum() / pairs[:, 1].sum())


def _interval(units: NDArray[np.float64], statistic: Callable[[Any], float], seed: int) -> str:
    found = bootstrap(units, statistic, seed)
    return f"{found.value:.3f} ({found.low:.3f} to {found.high:.3f})"


def _by_kind(injected: Injected, detect: Detect) -> tuple[dict[str, float], float]:
    """Episode recall of each kind, and the share of first findings that name their episode's kind."""
    caught: dict[str, list[bool]] = {kind: [] for kind in KINDS}
    named = []
    for recording, episodes in (draw for own in injected for draw in own):
        run = detect(recording)
        faults = [one for one in run.findings if one.rule == "sensor_fault"]
        lines = run.lines("sensor_fault")
        for start, end, kind, _ in episodes:
            caught[KINDS[kind]].append(bool(run.flagged[start:end].any()))
            named += [
                f"({KINDS[kind]})" in faults[at].summary for at in np.flatnonzero((lines >= start) & (lines < end))[:1]
            ]
    return {kind: float(np.mean(flags)) for kind, flags in caught.items()}, float(np.mean(named))


def _shipped(patients: Sequence[Recording], plain: Injected, detect: Detect, seed: int) -> Part:
    tallies, false = _tallies(plain, detect), _false_alerts(patients, detect)
    disguised = _tallies(_injected(patients, Protocol(is_disguised=True), seed), detect)
    kinds, right_kind = _by_kind(plain, detect)
    measured: dict[str, tuple[str, NDArray[np.float64], Callable[[Any], float]]] = {
        "recall": ("Episode recall", tallies, lambda units: rates(units)["recall"]),
        "f1": ("Per-reading F1", tallies, lambda units: rates(units)["f1"]),
        "false_alerts_per_hour": ("False alerts a patient-hour", false, _ratio),
        "disguised_recall": ("Recall of disguised faults", disguised, lambda units: rates(units)["recall"]),
        "right_sensor": ("Detections that name the right sensor", tallies, lambda units: rates(units)["right_sensor"]),
    }
    rows = [[title, _interval(units, statistic, seed)] for title, units, statistic in measured.values()]
    rows += [[f"Recall of {kind}", f"{recall:.3f}"] for kind, recall in kinds.items()]
    figures = {name: statistic(units) for name, (_, units, statistic) in measured.items()}
    return Part(
        figures | {"recall_by_kind": kinds, "right_kind": right_kind, "episodes": int(tallies[:, 0].sum())},
        [
            Table(
                "The shipped detector",
                ["Measure", "Value"],
                [*rows, ["Findings of the right kind", f"{right_kind:.3f}"]],
            )
        ],
    )


def _hypotension(patients: Sequence[Recording], detect: Detect) -> Part:
    episodes, fired = [], 0
    for recording in patients:
        run = detect(recording)
        lines = run.lines("patient_deterioration")
        fired += len(lines)
        for start, end in measures.hypotension(recording):
            suspects = run.suspects[start:end]
            raised = ((lines >= start) & (lines < end)).any()
            episodes.append((raised, (suspects >> PRESSURE & 1).any(), suspects[:30].any(), suspects.any()))
    titles = {
        "raised": "Raise patient_deterioration",
        "called_fault": "Have the pressure sensor flagged, at any time",
        "any_fault_at_onset": "Have any sensor flagged in their first 30 minutes",
        "any_fault": "Have any sensor flagged, at any time",
    }
    shares, per_day = (
        dict(zip(titles, np.mean(episodes, axis=0).tolist(), strict=True)),
        24 * fired / total_hours(patients),
    )
    rows = [[title, f"{shares[name]:.3f}"] for name, title in titles.items()]
    return Part(
        {"hypotension": shares | {"episodes": len(episodes)}, "deteriorations_per_patient_day": per_day},
        [Table(f"{len(episodes)} real episodes of hypotension", ["Share that", "Value"], rows)],
    )


def _paper(training: Sequence[Recording], patients: Sequence[Recording], plain: Injected, seed: int) -> Part:
    figures: Figures = {}
    by_patient, baselines = [], []
    for name, has_pca in (("with_pca", True), ("without_pca", False)):
        scorer = Unbundled(Graph(paper.fit(training, seed, has_pca=has_pca).graph()), CHANNELS, 0.5, 0.5)
        tallies = _tallies(plain, _detecting(scorer))
        by_patient.append([[rates(own)[rate] for rate in _PAPER_RATES] for own in tallies])
        threshold, _ = quiet_thresholds([(one, scorer) for one in training])
        quiet = _detecting(replace(scorer, threshold=threshold, least_threshold=threshold))
        found = rates(_tallies(plain, quiet))
        baseline = {
            "recall": found["recall"],
            "f1": found["f1"],
            "false_alerts_per_hour": _ratio(_false_alerts(patients, quiet)),
        }
        figures[name] = {rate: rates(tallies)[rate] for rate in _PAPER_RATES} | {"quiet": baseline}
        baselines.append([name.replace("_pca", " PCA"), *(f"{value:.3f}" for value in baseline.values())])
    figures["p_values"] = dict(
        zip(_PAPER_RATES, np.nan_to_num(ttest_rel(*by_patient).pvalue, nan=1).tolist(), strict=True)
    )
    rows = [[rate.replace("_", " "), *(f"{figures[name][rate]:.3f}" for name in figures)] for rate in _PAPER_RATES]
    return Part(
        {"paper": figures},
        [
            Table(
                "The paper's model, as quiet as the shipped one on the training patients",
                ["", "Episode recall", "F1", "False alerts an hour"],
                baselines,
            ),
            Table(
                "The paper's model by reading, at a probability of 0.5",
                ["", "With PCA", "Without", "p, paired t-test over patients"],
                rows,
            ),
        ],
    )


def _in_separate_records(detect: Detect) -> Detect:
    def run(recording: Recording) -> Run:
        records, readings = apart(recording)
        found, suspects = detect(records), np.zeros(len(recording), np.uint8)
        np.bitwise_or.at(suspects, readings, found.suspects)
        return Run(suspects, found.findings)

    return run


def _paces(data: Path, patients: Sequence[Recording], detect: Detect) -> Part:
    sets = {
        "by_minute": ("A reading a minute", patients, detect),
        "separate": ("The same, a record for each channel", patients, _in_separate_records(detect)),
        "whole_numbers": (
            "The same, in whole numbers",
            [replace(one, values=one.values.round()) for one in patients],
            detect,
        ),
        "by_second": ("1 Hz (BIDMC)", recordings.by_second(data, "test"), detect),
        "by_hour": ("Hourly (CinC 2019)", recordings.by_hour(data, "test"), detect),
    }
    figures, rows, rules = {}, [], ("sensor_fault", "sensor_silent", "patient_deterioration")
    for name, (title, own, way) in sets.items():
        runs, hours = list(map(way, own)), total_hours(own)
        counts = Counter(finding.rule for run in runs for finding in run.findings)
        figures[name] = {
            "false_alerts_per_hour": sum(measures.alerts(run.flagged) for run in runs) / hours,
            **{f"{rule}_per_day": 24 * counts[rule] / hours for rule in rules},
        }
        rows.append([title, f"{hours:,.1f}", *(f"{value:.3f}" for value in figures[name].values())])
    columns = ["", "Hours", "False alerts an hour", *(f"{rule} a day" for rule in rules)]
    return Part({"untouched": figures}, [Table("Untouched recordings, for each patient", columns, rows)])


def _compression(training: Sequence[Recording], patients: Sequence[Recording], plain: Injected, detect: Detect) -> Part:
    fleet, other = Fleet(training), Fleet(training)
    carried = list(map(fleet.carry, patients))
    counts, errors = fleet.counts, np.vstack(fleet.errors)
    injected = [[(other.carry(one), faults) for one, faults in own] for own in plain]
    found = rates(_tallies(injected, detect))
    figures = {
        "bytes_per_reading": counts["compressed_bytes"] / counts["readings"],
        "saved_over_ingest": 1 - counts["compressed_bytes"] / counts["plain_bytes"],
        "saved_over_whole": 1 - counts["compressed_bytes"] / counts["whole_bytes"],
        "sent_whole": counts["whole"] / counts["readings"],
        "mean_error_in_tolerances": float(np.nanmean(errors)),
        "worst_error_in_tolerances": float(np.nanmax(errors)),
        "refits": counts["refits"],
        "recall": found["recall"],
        **{f"recall_of_{kind}": recall for kind, recall in _by_kind(injected, detect)[0].items()},
        "f1": found["f1"],
        "false_alerts_per_hour": _ratio(_false_alerts(carried, detect)),
        "hypotension_raised": _hypotension(carried, detect).figures["hypotension"]["raised"],
    }
    rows = [[name.replace("_", " "), f"{value:.3g}"] for name, value in figures.items()]
    return Part({"compression": figures}, [Table("Through compressed ingest", ["Measure", "Value"], rows)])


def _testbed(data: Path, bundle: Bundle, seed: int) -> Part:
    figures = evaluate_testbed(data, bundle, seed)
    titles = {"own": "Trees on the shipped features, trained on the testbed", "shipped": "The shipped detector"}
    rows = [[titles[name], f"{own['recall']:.3f}", f"{own['fpr']:.4f}"] for name, own in figures.items()]
    return Part({"wustl": figures}, [Table("WUSTL-EHMS, its last rows", ["", "Altered rows found", "FPR"], rows)])


def evaluate_vitals(data: Path, seed: int, track: Track) -> Results:
    bundle = Library(ModelSettings()).active(SCORE)
    training, patients = recordings.by_minute(data, "train"), recordings.by_minute(data, "test")
    plain, detect = _injected(patients, Protocol(), seed), _detecting(bundle)
    steps: list[Callable[[], Part]] = [
        lambda: _shipped(patients, plain, detect, seed),
        lambda: _hypotension(patients, detect),
        lambda: _paces(data, patients, detect),
        lambda: _paper(training, patients, plain, seed),
        lambda: _compression(training, patients, plain, detect),
        lambda: _testbed(data, bundle, seed),
    ]
    parts = [step() for step in track(steps, "Evaluating")]
    figures = {name: value for part in parts for name, value in part.figures.items()}
    note = (
        f"{figures['episodes']:,} INJECTED faults in {DRAWS} draws on {len(patients)} test patients of CinC 2009, "
        f"scored by {bundle.label} at its own thresholds. Intervals are 95%, over patients. The recordings' real "
        "artefacts have no labels, so flagging one counts as a false alert."
    )
    return Results(
        "Medical sensor integrity", figures, [table for part in parts for table in part.tables], notes=[note]
    )
