"""The `takeover` protocol: proxy sessions, Schonlau's masquerades, and the findings on whole logs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.clicks import USER
from tocsin.detectors.clicks.crowd import census, crowd_of, with_hmm
from tocsin.detectors.clicks.detector import TAKEOVER
from tocsin.detectors.clicks.profile import OPENING
from tocsin.engine.bundles import Bundle, Graph, Matrix, feature_matrix
from tocsin.engine.library import Library
from tocsin.events import Batch, Rows
from tocsin.methods.pivot_logit import log_odds
from tocsin.methods.population import NOBODY
from tocsin.training.clicks import examples, fitting, public, trials, whole_logs
from tocsin.training.clicks.examples import DESIGN, MODEL, NAMES
from tocsin.training.clicks.phases import fit_hmm
from tocsin.training.clicks.ranking import Ranking, ranked
from tocsin.training.clicks.shipped import SETTINGS, TIMED, before, command_examples, untimed
from tocsin.training.clicks.trials import Casting, Populations, Trials, Visits
from tocsin.training.examples import Examples
from tocsin.training.pivot_logit import fit_pooled, to_graph
from tocsin.training.results import Plot, Results, Table, Track

LEAST_TRAINING_VISITS, LEAST_TEST_VISITS = 10, 5
RESAMPLES = 100
HEADLINE = "Fitted on the training part, with the population"
_WITHOUT = {"the HMM": np.isin(NAMES, ["phase_surprise"]), "hours, pace and absence": TIMED}
_BASELINE = "Baseline: the rarity of its actions alone"


@dataclass(frozen=True)
class Scored:
    scores: NDArray[Any]
    is_stranger: NDArray[np.bool_]
    owners: NDArray[Any]

    @property
    def ranking(self) -> Ranking:
        """A visit that got no score ranks lowest."""
        return ranked(np.nan_to_num(self.scores, nan=-1e9), self.is_stranger)

    def cells(self, rates: Sequence[float], seed: int, *, intervals: bool) -> list[str]:
        def measures(ranking: Ranking) -> list[float]:
            return [ranking.auc, *map(ranking.recall, rates)]

        forms = ["{:.3f}", *["{:.1%}"] * len(rates)]
        cells = [form.format(value) for form, value in zip(forms, measures(self.ranking), strict=True)]
        if not intervals:
            return cells
        names, owners = np.unique(self.owners, return_inverse=True)
        draws = np.random.default_rng(seed).multinomial(len(names), np.full(len(names), 1 / len(names)), RESAMPLES)
        drawn = [measures(ranked(np.nan_to_num(self.scores, nan=-1e9), self.is_stranger, one[owners])) for one in draws]
        ends = np.quantile(drawn, [0.025, 0.975], axis=0).T
        return [
            f"{cell} ({' to '.join(map(form.format, own))})" for cell, form, own in zip(cells, forms, ends, strict=True)
        ]


def _odds(graph: Graph, matrix: Matrix) -> NDArray[Any]:
    return np.where(np.isnan(matrix[:, 0]), np.nan, log_odds(graph(matrix), TAKEOVER))


def _fits(rows: Examples, withouts: Sequence[str]) -> dict[str, Graph]:
    designs = {HEADLINE: DESIGN} | {
        f"The same without {name}": replace(DESIGN, used=DESIGN.used & ~_WITHOUT[name]) for name in withouts
    }
    return {name: to_graph(design, fit_pooled(design, rows.matrix, rows.labels)) for name, design in designs.items()}


def _proxy_half(visits: Visits, enrolled: NDArray[np.uint64], shipped: Bundle, seed: int) -> dict[str, Scored]:
    """The classifier, the HMM and the population know only the enrolled half."""
    is_enrolled, is_long, is_test = (
        np.isin(visits.users, enrolled),
        visits.sizes >= OPENING,
        visits.starts >= public.PROXY_TEST,
    )
    owners = np.array([
        user for user in enrolled
        if np.sum((own := is_long & (visits.users == user)) & ~is_test) >= LEAST_TRAINING_VISITS
        and np.sum(own & is_test) >= LEAST_TEST_VISITS
    ])  # fmt: skip
    clicks = visits.clicks.compress(np.isin(visits.clicks["user"][:, 0], enrolled))
    training = before(clicks.take(np.argsort(clicks["time"], kind="stable")), public.PROXY_TEST)
    hmm, casting = fit_hmm(training, SETTINGS), Casting(owners, np.flatnonzero(~is_enrolled & is_long & is_test))
    rows = [
        examples.of_trials(
            examples.swap_users(training, public.MONTHS[:3], hmm, SETTINGS, seed + turn, [OPENING]), [OPENING]
        )
        for turn in range(3)
    ]
    graphs = _fits(examples.join(rows), list(_WITHOUT))

    def tried(times: Sequence[float], own_hmm: bool) -> Trials:
        known = Populations(clicks, times, hmm if own_hmm else crowd_of(shipped.population).hmm)
        found = trials.run(visits, casting, known, SETTINGS, seed)
        return found[(found.features["clicks"] == OPENING) & is_test[found.visits]]

    def scored(found: Trials, graph: Graph) -> Scored:
        return Scored(_odds(graph, feature_matrix(found.features, NAMES)), found.is_stranger, found.owners)

    monthly = tried(public.MONTHS, True)
    return {name: scored(monthly, graph) for name, graph in graphs.items()} | {
        "The same with the population of 1 March": scored(tried(public.MONTHS[:4], True), graphs[HEADLINE]),
        "Shipped model, with the population": scored(tried(public.MONTHS, False), shipped.graph),
        "Shipped model, with no population": scored(tried([], False), shipped.graph),
        _BASELINE: Scored(monthly.features["surprise"], monthly.is_stranger, monthly.owners),
    }


def _proxy(clicks: Rows, shipped: Bundle, seed: int) -> dict[str, Scored]:
    visits = Visits.of(clicks, SETTINGS.clicks.visit_seconds)
    first, second = (_proxy_half(visits, half, shipped, seed) for half in trials.halves(visits.users, seed))
    return {
        name: Scored(*map(np.concatenate, zip(vars(first[name]).values(), vars(second[name]).values(), strict=True)))
        for name in first
    }


def _schonlau(data: Path, shipped: Bundle, seed: int) -> dict[str, Scored]:
    """The profiles go on learning through the test blocks, the masquerades among them."""
    batch, labels = public.schonlau(data)
    clicks, training = batch.events, before(batch.events, public.SCHONLAU_TEST)
    hmm, counted = fit_hmm(training, SETTINGS), census(training.clicks)
    is_last = (clicks["time"] >= public.SCHONLAU_TEST) & (clicks["time"] % public.BLOCK_SECONDS == public.BLOCK - 1)

    def blocks(population: Any) -> Matrix:
        features = USER.detector(SETTINGS, 1024).observe(Batch(clicks), population).features
        return untimed(feature_matrix(features.compress(is_last), NAMES))

    def scored(scores: NDArray[Any]) -> Scored:
        return Scored(scores, labels.ravel(), np.tile(np.arange(public.USERS), len(labels)))

    own, shipped_hmm = blocks(with_hmm(counted, hmm)), crowd_of(shipped.population).hmm
    graphs = _fits(command_examples(clicks, hmm, seed, counted=True), ["the HMM"])
    return {name: scored(_odds(graph, own)) for name, graph in graphs.items()} | {
        "Shipped model, with the population": scored(_odds(shipped.graph, blocks(with_hmm(counted, shipped_hmm)))),
        "Shipped model, with no population": scored(_odds(shipped.graph, blocks(with_hmm(NOBODY, shipped_hmm)))),
        _BASELINE: scored(own[:, NAMES.index("surprise")]),
    }


def _table(title: str, variants: dict[str, Scored], rates: Sequence[float], seed: int) -> Table:
    first = variants[HEADLINE]
    strangers = first.is_stranger.sum()
    sizes = f"{len(np.unique(first.owners))} owners, {len(first.owners) - strangers:,} own and {strangers:,} other"
    rows = [[name, *one.cells(rates, seed, intervals=one is first)] for name, one in variants.items()]
    return Table(f"{title} ({sizes})", ["", "AUC", *(f"Recall at {rate:.1%} FPR" for rate in rates)], rows)


def _curves(title: str, variants: dict[str, Scored]) -> Plot:
    rates = np.linspace(0, 0.1, 51).tolist()
    lines = {
        name: (rates, list(map(one.ranking.recall, rates))) for name, one in variants.items() if "same" not in name
    }
    return Plot(title, "false-positive rate", "recall", dict(lines))


def evaluate_takeover(data: Path, seed: int, track: Track) -> Results:
    steps = iter(track(["read", "proxy", "schonlau", "findings", "scripts"], "Evaluating"))
    next(steps)
    shipped, batch = Library(SETTINGS.models).active(MODEL.name), public.pack(public.proxy_clicks(data))
    next(steps)
    proxy = _proxy(batch.events, shipped, seed)
    next(steps)
    commands = _schonlau(data, shipped, seed)
    next(steps)
    findings, rates = whole_logs.on_proxy(batch, seed)
    next(steps)
    scripts, shares = fitting.scripts_table(shipped.graph, SETTINGS, seed + 2)
    bots, bot_shares = whole_logs.on_iliou(data)
    next(steps, None)
    figures: dict[str, Any] = {
        "proxy_auc": proxy[HEADLINE].ranking.auc,
        "proxy_recall": proxy[HEADLINE].ranking.recall(0.01),
        "schonlau_hits": commands[HEADLINE].ranking.recall(0.013),
        "schonlau_hits_at_5_percent": commands[HEADLINE].ranking.recall(0.05),
        **rates,
        "proxy": {name: {"auc": one.ranking.auc, "recall": one.ranking.recall(0.01)} for name, one in proxy.items()},
        "schonlau": {name: {"hits": one.ranking.recall(0.013)} for name, one in commands.items()},
        "simulated_automation": shares,
        "iliou_automation": bot_shares,
    }
    tables = [
        _table(f"Proxy sessions after {OPENING} requests", proxy, [0.01, 0.05], seed),
        _table("Schonlau's blocks", commands, [0.013, 0.05], seed),
    ]
    return Results(
        "Account takeover and automation",
        figures,
        [*tables, findings, scripts, bots],
        [_curves("Proxy sessions", proxy), _curves("Schonlau's blocks", commands)],
        [
            "No takeover here is real: each is another person's real visit, put in the owner's account. Profiles "
            "learn with no labels. In brackets are 95% intervals, from drawing owners.",
            "The proxy's population is counted each month from the enrolled users' earlier clicks, and Schonlau's "
            "once from the training blocks. The shipped model was fitted on the training parts of both sets.",
        ],
    )
