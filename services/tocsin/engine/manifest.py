"""What a bundle says about itself. Its version is a hash of this, so no part can change unnoticed."""

import msgspec

FORMAT_VERSION = 1


class Versioned(msgspec.Struct):
    format_version: int


class Distribution(msgspec.Struct):
    """Of a feature or of the score, in the benign part of the training data."""

    quantiles: list[float]
    """At 0, 5, 10 ... 100%."""
    missing: float

    @property
    def usual(self) -> tuple[float, float]:
        return self.quantiles[1], self.quantiles[-2]

    @property
    def median(self) -> float:
        return self.quantiles[len(self.quantiles) // 2]


class Golden(msgspec.Struct):
    """Made-up input, and what the graph gave for it when it was checked against the fitted model."""

    features: list[float | None]
    probabilities: list[float]


class Manifest(Versioned, kw_only=True):
    name: str
    method: str
    balance: str
    classes: list[str]
    features: list[str]
    """In the order of the graph's input columns."""
    threshold: float
    least_threshold: float
    checksums: dict[str, str]
    reference: dict[str, Distribution]
    golden: list[Golden]
