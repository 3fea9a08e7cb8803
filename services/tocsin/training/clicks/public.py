"""The public click data, as rows that the packer has made."""

import csv
import lzma
import re
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tocsin.config import InputSettings
from tocsin.errors import TocsinError
from tocsin.events import Batch, Click, Source
from tocsin.formats.click_rows import ClickPacker

PROXY_FILE = "clickstream/proxy-sessions/100users.csv.xz"
SCHONLAU_FILE = "clickstream/schonlau-sea/sea.tar.xz"
ILIOU_FILES = "clickstream/web-bot-iliou/*.tar.xz"

MONTHS = [datetime(2013 + month // 12, month % 12 + 1, 1, tzinfo=UTC).timestamp() for month in range(11, 17)]
"""December 2013 to May 2014."""
PROXY_TEST = MONTHS[3]

USERS, BLOCK, BLOCKS, TRAINING_BLOCKS = 50, 100, 150, 50
# The commands have no times. Each block is made a visit, on a day of its own.
BLOCK_SECONDS = 86400
SCHONLAU_TEST = (TRAINING_BLOCKS + 1) * BLOCK_SECONDS

_ILIOU = re.compile(r'\S+ - \[(.*?)\] "\w+ (\S+) [^"]*" (\d+) \S+ "[^"]*" (\w{20,}) ')


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, KeyError, lzma.LZMAError, tarfile.TarError) as error:
        raise TocsinError(f"cannot read {path}: {error}") from None


def pack(clicks: Sequence[Click]) -> Batch:
    """In order of time. A row's offset is its place in that order."""
    batch = ClickPacker(InputSettings()).pack(clicks)
    batch = batch[np.argsort(batch.events["time"], kind="stable")]
    batch.events["offset"] = np.arange(len(batch))
    return replace(batch, sources={0: Source("clicks")})


def proxy_clicks(data: Path) -> list[Click]:
    with _reading(data / PROXY_FILE), lzma.open(data / PROXY_FILE, "rt") as file:
        users, stamps, hosts = zip(*list(csv.reader(file))[1:], strict=True)
    return list(map(Click, np.array(stamps, "datetime64[s]").astype(float).tolist(), hosts, users))


def _members(path: Path) -> dict[str, str]:
    with _reading(path), tarfile.open(path) as archive:
        return {one.name: file.read().decode(errors="replace") for one in archive if (file := archive.extractfile(one))}


def schonlau(data: Path) -> tuple[Batch, NDArray[np.bool_]]:
    """The commands, each user's session being the user's number, and for each test block and user the label."""
    files = _members(data / SCHONLAU_FILE)
    with _reading(data / SCHONLAU_FILE):
        clicks = [
            Click((at // BLOCK + 1) * BLOCK_SECONDS + at % BLOCK, command.replace("/", ""), f"user{user}", None, user)
            for user in range(1, USERS + 1)
            for at, command in enumerate(files[f"User{user}"].split())
        ]
        labels = np.loadtxt(files["label.txt"].splitlines()) > 0
    return pack(clicks), labels


def iliou(data: Path) -> dict[str, list[Click]]:
    """The visits of people and of browser-driving bots, each as a user of its own, without the user agents."""
    kinds: dict[str, list[Click]] = {"people": [], "bots": []}
    for path in sorted(data.glob(ILIOU_FILES)):
        for name, text in _members(path).items():
            for stamp, target, status, session in _ILIOU.findall(text):
                time = datetime.strptime(stamp, "%d/%b/%Y:%H:%M:%S %z").timestamp()
                kinds["bots" if "/bots/" in name else "people"].append(Click(time, target, session, status=int(status)))
    return kinds
