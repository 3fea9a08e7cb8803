"""Arguments that several commands share."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.errors import TocsinError

if TYPE_CHECKING:
    from tocsin.config import Settings

Files = Annotated[list[Path], typer.Argument(help="Log files, plain or gzip; - is standard input.")]
Config = Annotated[Path | None, typer.Option(help="A YAML file of settings. TOCSIN_* variables override it.")]
Format = Annotated[
    str | None,
    typer.Option("--format", help="Such as zeek, sshd or native, or a mapping's name. Recognised if not given."),
]
Preset = Annotated[str | None, typer.Option(help="banking: fixed slacks for the login rules, and each of them pages.")]
LabelColumn = Annotated[str | None, typer.Option(help="The column or JSON key that holds each record's label.")]
LabelFile = Annotated[Path | None, typer.Option(help="A file with a label for each event, one a line.")]


_TRAINING = ("sklearn", "skl2onnx", "jinja2", "hmmlearn")
_EXTRAS = {"train": _TRAINING, "federate": (*_TRAINING, "distributed", "cryptography")}


def require_extra(name: str) -> None:
    if not all(map(find_spec, _EXTRAS[name])):
        raise TocsinError(f'this needs the {name} extra: run `pip install ".[{name}]"` in the checkout')


def load_settings(config: Path | None, input_format: str | None = None, preset: str | None = None) -> "Settings":
    from tocsin.config import Settings

    settings = Settings.load(config, preset)
    if input_format:
        return settings.model_copy(update={"input": settings.input.model_copy(update={"format": input_format})})
    return settings
