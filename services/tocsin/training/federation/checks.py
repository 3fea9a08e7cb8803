"""What an answer must look like to be one that real rows could have given."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tocsin.methods.pivot_logit import REACH, Design, Floats, Parameters, Summary
from tocsin.training.clicks.fitting import LOGITS

LARGEST_FEATURE = 1000
"""After the logarithm, where one is taken."""
_ROUNDING = 1 + 1e-6


class Refused(Exception):
    """The message says why a participant is left out."""


def _vector(raw: Any, size: int) -> Floats:
    if not isinstance(raw, bytes | bytearray | memoryview) or len(raw) != 8 * size:
        raise Refused(f"its answer is not {size} numbers")
    if not np.isfinite(vector := np.frombuffer(raw, "<f8")).all():
        raise Refused("its answer holds a number that is not finite")
    return vector


def _require(*bounds: Any) -> None:
    if not all(map(np.all, bounds)):
        raise Refused("its answer is outsized: no rows of the number that it has could give it")


@dataclass(frozen=True)
class Checks:
    design: Design
    max_rows: int

    def _require_counts(self, counts: Floats) -> None:
        if counts.max() > self.max_rows:
            raise Refused(f"its answer is outsized: it claims more than {self.max_rows:,} rows")
        _require(counts >= 0)

    def summary(self, raw: Any) -> Summary:
        regressions, width = self.design.used.shape
        summary = Summary.of(self.design, _vector(raw, 2 * regressions + 6 * width))
        counts, sums, squares = summary.moments.transpose(1, 0, 2)
        self._require_counts(np.append(summary.rows, counts))
        _require(squares >= 0, squares <= counts * LARGEST_FEATURE**2, np.abs(sums) <= counts * LARGEST_FEATURE)
        _require(sums**2 <= counts * squares * _ROUNDING)
        return summary

    def gradient(self, raw: Any, summary: Summary, question: Floats) -> Floats:
        """A row adds at most its weight times its standardised features, whose size the summary has given."""
        parameters = Parameters.of(self.design, question)
        answer, weights = _vector(raw, 1 + parameters.coefficients.size), parameters.weights
        counts, sums, squares = summary.moments[1]
        squared = np.abs(squares - 2 * parameters.centre * sums + counts * parameters.centre**2) / parameters.scale**2
        total = (weights * summary.rows).sum(axis=1, keepdims=True)
        by_spread = np.sqrt((weights**2 * summary.rows).sum(axis=1, keepdims=True) * (squared + 1e-6 * counts))
        most = np.column_stack([np.minimum(by_spread, REACH * total), total]) * _ROUNDING
        worst_loss = (np.abs(parameters.coefficients) * most).sum() + total.sum()
        _require(np.abs(answer[1:]) <= most.ravel(), 0 <= answer[0] <= worst_loss)
        return answer

    def assessment(self, raw: Any) -> Floats:
        self._require_counts(answer := _vector(raw, (len(self.design.used) + 1) ** 2 + len(LOGITS)))
        return answer
