"""Results as a Markdown card, and as an HTML report that needs no other file."""

from collections.abc import Sequence
from pathlib import Path

from tocsin.training.results import Plot, Results, Table


def _markdown_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _markdown_table(table: Table) -> str:
    rows = [_markdown_row(table.columns), "|---" * len(table.columns) + "|", *map(_markdown_row, table.rows)]
    return f"## {table.title}\n\n" + "\n".join(rows)


def as_markdown(results: Results) -> str:
    return "\n\n".join([f"# {results.title}", *results.notes, *map(_markdown_table, results.tables)]) + "\n"


def _bounds(plot: Plot) -> list[tuple[float, float]]:
    spans = [[value for line in plot.lines.values() for value in line[axis]] for axis in (0, 1)]
    return [(min(values), max(max(values), min(values) + 1e-9)) for values in spans]


def as_html(results: Results) -> str:
    import jinja2  # Part of the train extra, which a card does not need.

    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    return template.render(results=results, bounds=_bounds, zip=zip)
