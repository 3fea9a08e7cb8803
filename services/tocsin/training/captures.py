"""The public network captures, read and folded by the code that runs in service."""

import re
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from tocsin.config import Settings
from tocsin.errors import TocsinError
from tocsin.events import FLOW, Batch, Flow, Source, join_rows, to_flows
from tocsin.formats.batches import read_files
from tocsin.formats.files import LogFile

BENIGN, ATTACK, UNSCORED = 0, 1, -1


class _Entry(msgspec.Struct):
    file: str
    group: str | None
    truth: str


@dataclass(frozen=True)
class Capture:
    name: str
    group: str
    """Captures of one network or one malware family. They are held out together."""
    batch: Batch
    labels: NDArray[np.int8]


def _column_labels(file: LogFile, lines: list[int]) -> list[int]:
    """The label is among a row's last cells, which some captures separate by spaces."""
    rows = [row for chunk in file.chunks() for row in chunk.records]
    found = (re.search(rb"[\t| ](malicious|benign)[\t| ]", rows[line - 1], re.IGNORECASE) for line in lines)
    return [UNSCORED if not label else BENIGN if label[1].lower() == b"benign" else ATTACK for label in found]


def _described_labels(truth: str, flows: list[Flow]) -> list[int]:
    """Labels from the sentence that `captures.json` gives for a capture with no label column."""
    if truth in ("all benign", "presumed benign"):
        return [BENIGN] * len(flows)
    rest = BENIGN if "rest presumed benign" in truth else UNSCORED
    if port := re.match(r"dp==(\d+) malicious", truth):
        return [ATTACK if flow.dst_port == int(port[1]) else rest for flow in flows]
    if prefixes := re.findall(r"(\d+\.\d+\.\d+)/24", truth):
        networks = [ip_network(f"{prefix}.0/24") for prefix in prefixes]
    elif hosts := re.match(r"dst (\d+\.\d+\.\d+)\.(\d+) or \.(\d+) malicious", truth):
        networks = [ip_network(f"{hosts[1]}.{last}") for last in hosts.groups()[1:]]
    else:
        raise TocsinError(f"captures.json gives a truth that is not understood: {truth}")
    return [ATTACK if any(ip_address(flow.dst_ip) in net for net in networks) else rest for flow in flows]


def _load(folder: Path, entry: _Entry, group: str, settings: Settings) -> Capture:
    file = LogFile(folder / entry.file, settings.input.max_record_bytes)
    events = join_rows([part.batch.events for part in read_files([file], settings.input)], FLOW)
    if entry.truth == "column":
        labels = np.array(_column_labels(file, events["offset"].tolist()), np.int8)
    else:
        labels = np.array(_described_labels(entry.truth, to_flows(events)), np.int8)
    if group == "iot-42":
        labels[events["dst_port"] == 4975] = UNSCORED  # Labelled benign, but they look like control traffic.
    return Capture(entry.file, group, Batch(events, {0: Source(entry.file)}), labels)


def load_captures(data: Path, settings: Settings) -> list[Capture]:
    """Those of `data/network/captures.json` that have a group, and so a ground truth."""
    folder = data / "network"
    try:
        entries = msgspec.json.decode((folder / "captures.json").read_bytes(), type=list[_Entry])
    except (OSError, msgspec.DecodeError) as error:
        raise TocsinError(f"cannot read the list of captures in {folder}: {error}") from None
    return [_load(folder, entry, entry.group, settings) for entry in entries if entry.group]
