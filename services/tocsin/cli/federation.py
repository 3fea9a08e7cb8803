"""`tocsin federate`: training one model across sites that keep their logs."""

import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.options import Config, Files, Format, LabelColumn, LabelFile, load_settings, require_extra
from tocsin.cli.training import Seed
from tocsin.errors import TocsinError

app = typer.Typer(no_args_is_help=True, help="Train one model across sites that keep their logs.")

PORT = 9480
Model = StrEnum("Model", ["click", "kdd"])
KeyFile = Annotated[Path, typer.Option("--keys", help="This party's file from `tocsin federate keys`.")]


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@app.command()
def keys(
    names: Annotated[list[str], typer.Argument(help="The participants.")],
    out: Annotated[Path, typer.Option(help="The folder to write the files to.")],
) -> None:
    """Make a secret file of keys for the server, and one for each participant."""
    require_extra("federate")
    from tocsin.training.federation.keys import write_keys

    print(*write_keys(out, names), sep="\n")


@app.command()
def serve(
    key_file: KeyFile,
    out: Annotated[Path, typer.Option(help="A new folder for the bundle.")],
    model: Annotated[Model, typer.Option(help="The model to train.")] = Model.click,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="Its port.")] = PORT,
    least: Annotated[int | None, typer.Option(min=1, help="The fewest to train with. Over half by default.")] = None,
    wait_seconds: Annotated[float, typer.Option(min=0, help="How long to wait for all to join.")] = 600,
    round_seconds: Annotated[float, typer.Option(min=0.1, help="How long to wait for an answer.")] = 60,
    max_rows: Annotated[int, typer.Option(min=1, help="The most rows that a participant may claim.")] = 10_000_000,
) -> None:
    """Be the parameter server, and write the bundle."""
    require_extra("federate")
    from tocsin.cli.terminal import print_results
    from tocsin.engine.bundles import Bundle
    from tocsin.engine.library import SHIPPED
    from tocsin.training.bundling import require_vacant
    from tocsin.training.federation import reporting, server
    from tocsin.training.federation.keys import Keys

    require_vacant(out)
    own, shipped = Keys(key_file, of_server=True), Bundle(SHIPPED / model)
    if least and least > len(own.trusted):
        raise TocsinError(f"--least is {least}, but the keys name only {len(own.trusted)} participants")
    terms = server.Terms(model, host, port, least or len(own.trusted) // 2 + 1, wait_seconds, round_seconds, max_rows)
    outcome = server.serve(
        terms, own, _say, lambda bound: _say(f"Waiting on {host}:{bound} for {', '.join(own.trusted)}")
    )
    bundle, results = reporting.write(outcome, shipped, out)
    print_results(results)
    _say(f"{bundle.label} is in {out}. Copy it to each site, and there: tocsin models promote {out}")


@app.command()
def join(
    server: Annotated[str, typer.Argument(help="As HOST or HOST:PORT.")],
    files: Files,
    key_file: KeyFile,
    wait_seconds: Annotated[float, typer.Option(min=1, help="How long to try to reach the server.")] = 60,
    label_column: LabelColumn = None,
    labels: LabelFile = None,
    seed: Seed = 0,
    input_format: Format = None,
    config: Config = None,
) -> None:
    """Take part with these logs. Only sums over all their rows leave this machine."""
    require_extra("federate")
    from tocsin.cli.terminal import track
    from tocsin.training.federation.jobs import holding_of
    from tocsin.training.federation.keys import Keys
    from tocsin.training.federation.participant import participate
    from tocsin.training.logs import load_logs

    if not (address := re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\])(?::(\d{1,5}))?", server)):
        raise TocsinError(f"the server is {server!r}, but it is given as HOST or HOST:PORT")
    own, settings = Keys(key_file, of_server=False), load_settings(config, input_format)
    logs = load_logs(files, label_column, labels, settings, track)
    _say("\n".join(log.account for log in logs))
    holding = holding_of(logs, settings, seed)
    _say(f"Joining as {own.name} with {len(holding.training):,} rows")
    _say(participate(f"{address[1]}:{address[2] or PORT}", own, holding, wait_seconds))
