"""Commands that need no server."""

import sys
import tempfile
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.options import Config, Files, Format, Preset, load_settings
from tocsin.errors import TocsinError


class Output(StrEnum):
    TABLE = "table"
    FINDINGS = "findings"
    INCIDENTS = "incidents"
    SCORES = "scores"


OutputOption = Annotated[Output, typer.Option("--output", "-o", help="All but the table are JSON Lines.")]


def scan(
    files: Files,
    output: OutputOption = Output.TABLE,
    input_format: Format = None,
    preset: Preset = None,
    config: Config = None,
) -> None:
    """Detect attacks in log files, taken in the order given."""
    from tocsin.cli.reading import FileReading

    settings = load_settings(config, input_format, preset)
    reading = FileReading(files, settings.input, explain_all=False)

    from tocsin.cli.reports import report_for
    from tocsin.engine.direction import scan_oldest_first
    from tocsin.engine.scanner import Scanner
    from tocsin.methods.compiled import before_compiling

    before_compiling(lambda: reading.say("Compiling the detectors; later runs start at once."))
    scanner, report = Scanner(settings), report_for(output, settings)
    parts = reading.parts(streams_output=output in (Output.FINDINGS, Output.SCORES))
    for part, scanned in scan_oldest_first(scanner, parts):
        report.add(part, scanned)
    if reading.is_usable:
        report.finish(scanner.finish())
    if scanner.evicted:
        reading.say(f"{scanner.evicted:,} entities were evicted; state.max_entities sets how many are kept.")
    reading.finish()


def parse(files: Files, input_format: Format = None, config: Config = None) -> None:
    """Print the events in log files as native JSON Lines, and say why any record gave none."""
    from tocsin.cli.reading import FileReading
    from tocsin.cli.terminal import print_json_lines
    from tocsin.events import to_native
    from tocsin.formats import kdd

    settings = load_settings(config, input_format).input.model_copy(update={"keep_unknown_names": True})
    reading = FileReading(files, settings, explain_all=True)
    for part in reading.parts(streams_output=True):
        streams = part.batches.items()
        events = [kdd.to_records(batch.events) if name == kdd.NAME else to_native(batch) for name, batch in streams]
        print_json_lines(part.in_order(events))
    reading.finish()


def demo(
    output: OutputOption = Output.TABLE,
    save: Annotated[Path | None, typer.Option(help="Keep the simulated log in this new file.")] = None,
    config: Config = None,
) -> None:
    """Scan simulated traffic with planted attacks."""
    from tocsin.training.simulation import office_log

    print("Simulating four hours of an office's network, with planted attacks.", file=sys.stderr)
    lines = office_log(start=(time.time() // 3600 - 4) * 3600)
    with tempfile.TemporaryDirectory() as folder:
        path = save or Path(folder, "simulated-conn.log")
        try:
            with path.open("xb") as file:
                file.write(b"\n".join([*lines, b""]))
        except OSError as error:
            raise TocsinError(f"cannot write {path}: {error.strerror}") from None
        scan([path], output, None, None, config)
