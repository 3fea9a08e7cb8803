"""Network flows, seen from their source and from their target."""

from tocsin.detectors.contract import View
from tocsin.detectors.network import addresses, source_fold, target_fold
from tocsin.detectors.network.source import SourceDetector
from tocsin.detectors.network.target import TargetDetector
from tocsin.events import FLOW

SOURCE = View(
    "network",
    "network-source",
    FLOW,
    addresses.source_hashes,
    SourceDetector,
    source_fold.FEATURES,
    "flow",
    tuple(source_fold.DESCRIPTIONS),
)
TARGET = View("network", "network-target", FLOW, addresses.target_hashes, TargetDetector, target_fold.FEATURES)
VIEWS = SOURCE, TARGET
