"""Commands that need the train extra."""

import sys
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.options import Config, Format, LabelColumn, LabelFile, load_settings, require_extra
from tocsin.errors import TocsinError

Balance = StrEnum("Balance", ["full", "mild", "none"])
Imputation = StrEnum("Imputation", ["none", "constant", "mean", "median", "mode", "mice"])
Seed = Annotated[int, typer.Option(min=0, max=2**31, help="The same seed and input give the same result.")]


class Protocol(StrEnum):
    NETWORK = "network"
    LOGINS = "logins"
    VITALS = "vitals"
    KDD = "kdd"
    MISSING_DATA = "missing-data"
    TYPING = "typing"
    TAKEOVER = "takeover"
    FEDERATION = "federation"


_EVALUATIONS = {
    Protocol.NETWORK: ("evaluate_network", "evaluate_network"),
    Protocol.LOGINS: ("evaluate_logins", "evaluate_logins"),
    Protocol.VITALS: ("vitals.evaluation", "evaluate_vitals"),
    Protocol.KDD: ("evaluate_kdd", "evaluate_kdd"),
    Protocol.MISSING_DATA: ("missing_data", "evaluate_missing_data"),
    Protocol.TYPING: ("evaluate_typing", "evaluate_typing"),
    Protocol.TAKEOVER: ("clicks.evaluate", "evaluate_takeover"),
    Protocol.FEDERATION: ("federation.evaluate", "evaluate_federation"),
}


def train(
    out: Annotated[Path, typer.Option(help="A new folder for the bundle.")],
    files: Annotated[list[Path] | None, typer.Argument(help="Your logs. Each file is validated on as a whole.")] = None,
    label_column: LabelColumn = None,
    labels: LabelFile = None,
    candidates: Annotated[str | None, typer.Option(help="Methods to try, separated by commas. All by default.")] = None,
    balance: Annotated[Balance, typer.Option(help="How far rare classes are weighted up.")] = Balance.full,
    impute: Annotated[Imputation, typer.Option(help="Fill the missing cells of the training rows.")] = Imputation.none,
    seed: Seed = 0,
    data: Annotated[
        Path | None, typer.Option(help="Instead, rebuild every shipped bundle from the public data.")
    ] = None,
    input_format: Format = None,
    config: Config = None,
) -> None:
    """Train a bundle on labelled logs or, with no labels, calibrate the active one to them."""
    require_extra("train")
    if bool(files) == bool(data):
        raise TocsinError("name the logs to train on, or give --data to rebuild the shipped bundles")
    from tocsin.cli.terminal import print_results, track
    from tocsin.engine.library import Library
    from tocsin.training.bundling import require_vacant
    from tocsin.training.candidates import CANDIDATES
    from tocsin.training.logs import examples_of, load_logs
    from tocsin.training.pipeline import Plan, train
    from tocsin.training.shipped import rebuild
    from tocsin.training.site import calibrate

    if data:
        for bundle in rebuild(data, out, track):
            print(f"{bundle.label} ({bundle.manifest.method}) is in {bundle.folder}")
        return
    require_vacant(out)
    settings = load_settings(config, input_format)
    logs = load_logs(files or [], label_column, labels, settings, track)
    print(*(log.account for log in logs), sep="\n", file=sys.stderr)
    has_options = candidates or impute != Imputation.none or balance != Balance.full
    if logs[0].model.name == "click":
        from tocsin.training.clicks.site import train_on_site

        if has_options:
            raise TocsinError("the click model is always a pivot logit; leave out --candidates, --balance and --impute")
        bundle, results = train_on_site(logs, settings, seed, out, track)
    elif all(log.labels is None for log in logs):
        if has_options:
            raise TocsinError("--candidates, --balance and --impute need labels: give --label-column or --labels")
        bundle, results = calibrate(logs, Library(settings.models).active(logs[0].model.name), settings, out)
    else:
        methods = [method.strip() for method in candidates.split(",")] if candidates else list(CANDIDATES)
        bundle, results = train(
            examples_of(logs, settings), Plan(methods, balance, impute, seed, population=logs[0].population), out, track
        )
    print_results(results)
    print(f"{bundle.label} is in {out}, with report.html. Next: tocsin models promote {out}", file=sys.stderr)


def evaluate(
    name: Annotated[Protocol, typer.Argument(help="The protocol.")],
    data: Annotated[Path, typer.Option(help="The folder of public data.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one object of figures instead of tables.")] = False,
    report: Annotated[Path | None, typer.Option(help="Also write an HTML report to this file.")] = None,
    seed: Seed = 0,
) -> None:
    """Measure detection quality by a fixed protocol."""
    require_extra("federate" if name == Protocol.FEDERATION else "train")
    from tocsin.cli.terminal import print_json_lines, print_results, track
    from tocsin.training.documents import as_html

    if report and (report.is_dir() or not report.parent.is_dir()):
        raise TocsinError(f"--report must name a file in a folder that exists, which {report} does not")
    module, function = _EVALUATIONS[name]
    results = getattr(import_module(f"tocsin.training.{module}"), function)(data, seed, track)
    if as_json:
        print_json_lines([results.figures])
    else:
        print_results(results)
    if report:
        report.write_text(as_html(results), encoding="utf-8")
