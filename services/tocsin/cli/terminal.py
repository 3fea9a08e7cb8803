"""Writing to the user's terminal, or to the pipe in its place."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import msgspec

from tocsin.formats.files import LogFile

if TYPE_CHECKING:
    from rich.console import Console

    from tocsin.incidents.grouping import Incident
    from tocsin.training.results import Results

TABLE_ROWS = 100

_encoder = msgspec.json.Encoder()
_STYLES = {
    "info": "dim",
    "low": "cyan",
    "medium": "yellow",
    "high": "bold red",
    "critical": "bold white on red",
}


def print_json_lines(items: Sequence[Any]) -> None:
    if items:
        sys.stdout.buffer.write(_encoder.encode_lines(items))
        sys.stdout.buffer.flush()


@contextmanager
def progress_bar(files: Sequence[LogFile], *, wanted: bool = True) -> Iterator[Callable[[], None]]:
    """Gives a function that brings the bar up to date. There is a bar only on a terminal."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress

    total = None if any(file.size is None for file in files) else sum(file.size or 0 for file in files)
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("Reading", total=total)
        yield lambda: progress.update(task, completed=sum(file.position for file in files))


def _console() -> "Console":
    from rich.console import Console

    return Console(width=None if sys.stdout.isatty() else 170, highlight=False)


def print_incidents(incidents: Sequence["Incident"], total: int) -> None:
    """Text from events goes in as `Text`, so that it is never read as markup."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    console = _console()
    if not total:
        console.print("No incidents.")
        return
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, leading=console.width < 140)
    table.add_column("Severity", no_wrap=True)
    table.add_column("Seen (UTC)", no_wrap=True)
    table.add_column("Subject", overflow="fold")
    table.add_column("Rules", no_wrap=True)
    table.add_column("Summary", overflow="fold", ratio=1)
    for incident in incidents:
        seen = dict.fromkeys(f"{time:%Y-%m-%d %H:%M}" for time in (incident.first_seen, incident.last_seen))
        count = f" ({incident.findings} findings)" if incident.findings > 1 else ""
        table.add_row(
            Text(incident.severity, _STYLES[incident.severity]),
            "\n".join(seen),
            Text(incident.subject.partition(":")[2]),
            Text("\n".join(incident.rules)),
            Text(incident.summary + count),
        )
    console.print(table)
    if total > len(incidents):
        console.print(f"\n{total - len(incidents):,} lesser incidents are left out; --output incidents prints all.")


def print_table(title: str | None, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from rich import box
    from rich.table import Table
    from rich.text import Text

    table = Table(title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, pad_edge=False)
    for column in columns:
        table.add_column(Text(column), overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    _console().print(table)


def print_results(results: "Results") -> None:
    for note in results.notes:
        _console().print(note, markup=False, end="\n\n")
    for table in results.tables:
        print_table(table.title, table.columns, table.rows)


def track(steps: Sequence[Any], title: str) -> Iterable[Any]:
    """A bar on a terminal. Elsewhere, a line for each step, so that a log shows where long work stands."""
    if sys.stderr.isatty():
        import rich.progress
        from rich.console import Console

        yield from rich.progress.track(steps, title, console=Console(stderr=True), transient=True)
        return
    for number, step in enumerate(steps, 1):
        print(f"{title}: {number} of {len(steps)}", file=sys.stderr)
        yield step
