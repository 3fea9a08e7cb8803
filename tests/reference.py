"""The generated tables of the documentation. Run this module to bring them up to date."""

from pathlib import Path

from prometheus_client.metrics import MetricWrapperBase
from pydantic import BaseModel, SecretStr

from tocsin.adapters import metrics
from tocsin.config import Settings

DOCS = Path(__file__).parents[1] / "docs"
MARKER = "<!-- Generated from here on: python -m tests.reference -->\n"


def _shown(value):
    if isinstance(value, SecretStr):
        value = value.get_secret_value()
    if isinstance(value, list | dict):
        return ", ".join(map(_shown, value)) or "none"
    return "none" if value is None else f"`{str(value).lower() if isinstance(value, bool) else value}`"


def _setting_rows(section, prefix):
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from _setting_rows(type(field.default), f"{prefix}{name}.")
        else:
            yield f"| `{prefix}{name}` | {_shown(field.default)} | {field.description} |\n"


def _settings():
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield f"\n## `{name}`\n\n| Setting | Default | Meaning |\n|---|---|---|\n"
            yield from _setting_rows(type(field.default), "")


def _metrics():
    yield "\n| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n"
    for metric in vars(metrics).values():
        if isinstance(metric, MetricWrapperBase):
            (family,) = metric.describe()
            name = family.name + "_total" * (family.type == "counter")
            yield f"| `{name}` | {family.type} | {', '.join(metric._labelnames)} | {family.documentation} |\n"


def pages():
    tables = {DOCS / "settings.md": _settings(), DOCS / "metrics.md": _metrics()}
    return {path: path.read_text().partition(MARKER)[0] + MARKER + "".join(rows) for path, rows in tables.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
