"""The public network captures, with their ground truth."""

import re
from ipaddress import ip_address, ip_network
from pathlib import Path

import msgspec
import numpy as np

from tocsin.config import Settings
from tocsin.errors import TocsinError
from tocsin.events import Flow, to_flows
from tocsin.training.labels import ATTACK, BENIGN, UNSCORED
from tocsin.training.logs import Log, read_log


class _Entry(msgspec.Struct):
    file: str
    group: str | None
    truth: str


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


def _load(path: Path, truth: str, group: str, settings: Settings) -> Log:
    log = read_log(path, "label" if truth == "column" else None, settings)
    events, labels = log.batch.events, log.labels
    if labels is None:
        labels = np.array(_described_labels(truth, to_flows(events)), np.intp)
    if group == "iot-42":
        labels[events["dst_port"] == 4975] = UNSCORED  # Labelled benign, but they look like control traffic.
    return Log(group, log.batch, labels)


def load_captures(data: Path, settings: Settings) -> list[Log]:
    """Those of `data/network/captures.json` that have a group, and so a ground truth."""
    folder = data / "network"
    try:
        entries = msgspec.json.decode((folder / "captures.json").read_bytes(), type=list[_Entry])
    except (OSError, msgspec.DecodeError) as error:
        raise TocsinError(f"cannot read the list of captures in {folder}: {error}") from None
    return [_load(folder / one.file, one.truth, one.group, settings) for one in entries if one.group]
