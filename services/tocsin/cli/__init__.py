"""The `tocsin` command. Each command imports what it needs when it runs, so that all start quickly."""

import gc
import os
import sys
from typing import Annotated

import typer

from tocsin import __version__
from tocsin.cli import cluster, federation, local, models, training
from tocsin.errors import TocsinError, Unavailable

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (local.demo, local.scan, local.parse):
    app.command(rich_help_panel="With no server")(command)
for cluster_command in (cluster.send, cluster.run, cluster.topics, cluster.incidents, cluster.intruders):
    app.command(rich_help_panel="With Kafka and Redis")(cluster_command)
for training_command in (training.train, training.evaluate):
    app.command(rich_help_panel="Models")(training_command)
app.add_typer(models.app, name="models", rich_help_panel="Models")
app.add_typer(federation.app, name="federate", rich_help_panel="Models")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tocsin {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find attacks in your logs, and explain them."""


def main() -> None:
    # No command multiplies large matrices, and idle BLAS threads spin on every core at start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A batch makes thousands of short-lived objects and no cycles; at 700, each would start many collections.
    gc.set_threshold(100_000)
    try:
        app(prog_name="tocsin")
    except (TocsinError, Unavailable, OSError) as error:
        print(f"tocsin: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, TocsinError) else 1)
