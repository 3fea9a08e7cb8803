"""The `logins` protocol: a simulated month with and without attacks, and a real sshd log."""

import gzip
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from tocsin.config import Settings
from tocsin.detectors.logins.site import MANY
from tocsin.engine.scanner import Scanner
from tocsin.errors import TocsinError
from tocsin.events import Batch
from tocsin.findings import Finding, Severity
from tocsin.training.logins.attacks import KINDS, SPREAD
from tocsin.training.logins.simulation import ORDINARY, SPREAD_DAYS, Simulated, simulate
from tocsin.training.logs import read_log
from tocsin.training.quality import bootstrap
from tocsin.training.results import Results, Table, Track

USERS, DAYS, ATTACKS_OF_EACH_KIND = 10_000, 30, 100
SSHD_LOG = "logins/loghub/OpenSSH_2k.log.gz"
# Read apart from Tocsin's reader, so that a fault in that cannot hide a source.
_FAILED = re.compile(r"\w+ +(\d+ \S+) .*?(?:message repeated (\d+) times: \[ )?Failed \w+ for .* from (\S+) port \d+")


def _findings(batch: Batch) -> list[Finding]:
    scanner = Scanner(Settings.model_construct())
    return [
        one for start in range(0, len(batch), 50_000) for one in scanner.scan(batch[start : start + 50_000]).findings
    ]


def found_attacks(simulated: Simulated, findings: Sequence[Finding]) -> dict[str, list[bool]]:
    found = [False] * len(simulated.kinds)
    spreads = {at: np.flatnonzero(simulated.attacks == at) for at, kind in enumerate(simulated.kinds) if kind == SPREAD}
    for finding in findings:
        line = int(finding.evidence[-1].origin["line"])
        if finding.entities.get("user") == MANY:  # It is about no one event, so it counts for a spray under way.
            attacks = [attack for attack, lines in spreads.items() if lines[0] <= line <= lines[-1]]
        else:
            attacks = [attack for attack in [simulated.attacks[line]] if attack != ORDINARY]
        for attack in attacks:
            kind = KINDS[simulated.kinds[attack]]
            found[attack] |= finding.rule in kind.rules and finding.severity.rank >= Severity(kind.severity).rank
    return {name: [one for one, kind in zip(found, simulated.kinds, strict=True) if kind == name] for name in KINDS}


def guessing_sources(path: Path) -> set[str]:
    """The addresses with five or more failed attempts within ten minutes."""
    times: dict[str, list[float]] = defaultdict(list)
    try:
        lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    except OSError as error:
        raise TocsinError(f"cannot read {path}: {error}") from None
    for found in filter(None, map(_FAILED.match, lines)):
        times[found[3]] += [datetime.strptime(f"2000-01-{found[1]}Z", "%Y-%m-%d %H:%M:%S%z").timestamp()] * int(
            found[2] or 1
        )
    return {
        ip for ip, own in times.items() if any(last - first <= 600 for first, last in zip(own, own[4:], strict=False))
    }


def evaluate_logins(data: Path, seed: int, track: Track, users: int = USERS) -> Results:
    steps = iter(track(["sshd", "simulate", "attacked", "quiet"], "Evaluating"))
    next(steps)
    sources = guessing_sources(data / SSHD_LOG)
    real = _findings(read_log(data / SSHD_LOG, None, Settings.model_construct()).batch)
    named = sources & {one.entities.get("ip") for one in real}
    next(steps)
    attacks = dict.fromkeys(KINDS, ATTACKS_OF_EACH_KIND * users // USERS) | {SPREAD: DAYS // 2 // SPREAD_DAYS + 1}
    simulated = simulate(users, DAYS, attacks, seed=seed)
    batch = simulated.batch()
    next(steps)
    found = found_attacks(simulated, _findings(batch))
    next(steps)
    false = Counter((one.rule, one.severity) for one in _findings(batch[simulated.attacks == ORDINARY]))
    next(steps, None)
    rates = {key: count / (users / 1000 * DAYS) for key, count in false.items()}
    by_severity = {str(level): sum(rate for key, rate in rates.items() if key[1] == level) for level in Severity}
    figures: dict[str, Any] = {
        "false_high_per_1000_users_a_day": by_severity["high"] + by_severity["critical"],
        "false_per_1000_users_a_day": by_severity,
        "recall": {kind: float(np.mean(flags)) for kind, flags in found.items()},
        "sshd_sources": len(sources),
        "sshd_sources_found": len(named),
    }
    levels = list(Severity)[:-1]
    quiet = [
        [rule, *(f"{rates.get((rule, level), 0):.2f}" for level in levels)]
        for rule in sorted({key[0] for key in rates})
    ]
    recalls = [
        [kind, str(len(flags)), KINDS[kind].severity, bootstrap(np.array(flags, float), np.mean, seed).percent()]
        for kind, flags in found.items()
    ]
    return Results(
        "Login detection",
        figures,
        [
            Table("Planted attacks", ["Kind", "Planted", "Least severity", "Found"], recalls),
            Table(
                "Findings with no attack planted, per 1,000 users a day",
                ["Rule", *levels],
                [*quiet, ["all", *(f"{by_severity[level]:.2f}" for level in levels)]],
            ),
        ],
        notes=[
            f"{len(batch):,} SIMULATED events of {users:,} accounts over {DAYS} days, from a blank state, with no "
            "population and no VPN declared. The model was trained on other runs of the same simulator.",
            f"In the real sshd log, {len(named)} of the {len(sources)} sources with five failed attempts in ten "
            "minutes are named by a finding.",
        ],
    )
