"""The bundles that a running worker should be using for one model."""

import logging
import time

import numpy as np

from tocsin.adapters import metrics
from tocsin.detectors.contract import Scores
from tocsin.engine.bundles import Bundle
from tocsin.engine.library import SHIPPED_VERSION, Library, shipped
from tocsin.engine.pipeline import Result
from tocsin.errors import TocsinError

log = logging.getLogger(__name__)

REFRESH_SECONDS = 2


class Lineup:
    """A bundle that is refused changes nothing: the one before it stays, and it is tried again later."""

    def __init__(self, library: Library, name: str) -> None:
        self._library, self._name = library, name
        self._loaded: dict[str, Bundle] = {}
        self._complaints: dict[str, str | None] = {}
        self._refreshed = -float(REFRESH_SECONDS)
        self.active = self._fallback()
        self.shadow: Bundle | None = None
        self.refresh()

    def refresh(self) -> None:
        if time.monotonic() - self._refreshed < REFRESH_SECONDS:
            return
        self._refreshed = time.monotonic()
        try:
            releases = self._library.releases(self._name)
        except TocsinError as error:
            self._complain("active", str(error))
            return
        self.active = self._try("active", releases.active) or self.active
        self.shadow = self._try("shadow", releases.shadow)
        self._loaded = {version: one for version, one in self._loaded.items() if one in (self.active, self.shadow)}
        metrics.MODEL.remove_by_labels({"model": self._name})
        for role, bundle in (("active", self.active), ("shadow", self.shadow)):
            if bundle:
                metrics.MODEL.labels(self._name, role, bundle.version).set(1)

    def report(self, result: Result) -> None:
        """Count a batch's scores, and score it again with the shadow bundle."""
        if result.scores is None:
            return
        self._count("active", result.scores)
        if self.shadow:
            shadow = self.shadow.score(result.observation)
            self._count("shadow", shadow)
            reached = (result.scores.values >= result.scores.threshold) + 2 * (shadow.values >= shadow.threshold)
            for name, count in zip(
                ("neither", "active", "shadow", "both"),
                np.bincount(reached[~np.isnan(shadow.values)], minlength=4).tolist(),
                strict=True,
            ):
                metrics.SHADOW.labels(self._name, name).inc(count)

    def _count(self, role: str, scores: Scores) -> None:
        values = scores.values[~np.isnan(scores.values)]
        for band, count in enumerate(np.bincount(np.minimum(values * 10, 9).astype(np.intp)).tolist()):
            if count:
                metrics.SCORES.labels(self._name, role, f"0.{band}").inc(count)

    def recall(self, version: str | None) -> Bundle | None:
        """The bundle that a checkpoint names, if it can still be had."""
        if version is None or version == self.active.version:
            return self.active if version else None
        for name in (version, *shipped(self._name)):
            try:
                if (bundle := self._library.load(self._name, name)).version == version:
                    return bundle
            except TocsinError:
                continue
        return None

    def _fallback(self) -> Bundle:
        """At a start there is no bundle to stay with, so this is the latest that was active and is sound."""
        try:
            releases = self._library.releases(self._name)
        except TocsinError:
            return self._library.load(self._name, SHIPPED_VERSION)
        versions = (releases.active, *reversed(releases.earlier))
        sound = filter(None, (self._try("active", version) for version in versions))
        return next(sound, None) or self._library.load(self._name, SHIPPED_VERSION)

    def _try(self, role: str, version: str | None) -> Bundle | None:
        try:
            if version and version not in self._loaded:
                self._loaded[version] = self._library.load(self._name, version)
        except TocsinError as error:
            self._complain(role, str(error))
            return None
        self._complain(role, None)
        return self._loaded[version] if version else None

    def _complain(self, role: str, cause: str | None) -> None:
        metrics.MODEL_REFUSED.labels(self._name, role).set(cause is not None)
        if cause and cause != self._complaints.get(role):
            log.error("bundle refused", extra={"model": self._name, "role": role, "cause": cause})
        self._complaints[role] = cause
