"""Commands for models."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from tocsin.errors import TocsinError


def train(
    data: Annotated[Path, typer.Option(help="A folder that holds network/captures.json and its captures.")],
    out: Annotated[Path, typer.Option(help="The folder of bundles to write into.")],
) -> None:
    """Train the flow model, and print its card."""
    if not (find_spec("sklearn") and find_spec("skl2onnx")):
        raise TocsinError('training needs the train extra: run `pip install ".[train]"` in the checkout')
    from tocsin.training.network import train_flow_model

    print(train_flow_model(data, out))
