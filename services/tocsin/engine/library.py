"""The bundles at hand, and which of them is in use.

`DIRECTORY/NAME/VERSION/` holds a bundle and never changes. `DIRECTORY/NAME/releases.json` says which is active.
"""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import msgspec

from tocsin.config import ModelSettings
from tocsin.detectors.contract import View
from tocsin.engine.bundles import Bundle
from tocsin.engine.models import model_named
from tocsin.errors import TocsinError

FORMAT_VERSION = 1
SHIPPED_VERSION = "shipped"
"""Stands for whichever bundle this release ships."""

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the checkout's top-level folder inside the package.
SHIPPED = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent.parent / "models"

Version = Annotated[str, msgspec.Meta(pattern="^([a-z]{1,11}|[0-9a-f]{12})$")]


class Releases(msgspec.Struct, frozen=True):
    format_version: Annotated[int, msgspec.Meta(le=FORMAT_VERSION)]
    active: Version = SHIPPED_VERSION
    shadow: Version | None = None
    earlier: tuple[Version, ...] = ()
    """Those that were active before, the latest last."""


def shipped(name: str) -> dict[str, Path]:
    """By version, the bundles that this release has for a model. `NAME-WORD` is an alternative, known as `WORD`."""
    others = {folder.name.removeprefix(f"{name}-"): folder for folder in sorted(SHIPPED.glob(f"{name}-*"))}
    return {SHIPPED_VERSION: SHIPPED / name, **others}


class Library:
    def __init__(self, settings: ModelSettings) -> None:
        self._directory, self._chosen = settings.directory, settings.use
        for name, version in settings.use.items():
            if version not in (known := self.versions(model_named(name).name)):
                raise TocsinError(f"models.use names {name}@{version}, but its versions are {', '.join(known)}")

    def releases(self, name: str) -> Releases:
        stored = self._stored(name)
        return msgspec.structs.replace(stored, active=self._chosen.get(name, stored.active))

    def _stored(self, name: str) -> Releases:
        if self._directory is None:
            return Releases(FORMAT_VERSION)
        path = self._directory / name / "releases.json"
        if not self._directory.is_dir():
            raise TocsinError(f"models.directory is {self._directory}, but there is no such folder; create it")
        try:
            return msgspec.json.decode(path.read_bytes(), type=Releases)
        except FileNotFoundError:
            return Releases(FORMAT_VERSION)
        except (OSError, msgspec.DecodeError) as error:
            raise TocsinError(f"cannot read {path}: {error}") from None

    def versions(self, name: str) -> list[str]:
        folders = self._directory.glob(f"{name}/{'[0-9a-f]' * 12}") if self._directory else []
        return [
            *shipped(name),
            *(folder.name for folder in sorted(folders, key=lambda one: one.stat().st_mtime)),
        ]

    def load(self, name: str, version: str) -> Bundle:
        if folder := shipped(name).get(version):
            return Bundle(folder, name)
        bundle = Bundle(self._folder(name) / version, name)
        if bundle.version != version:
            raise TocsinError(f"cannot use the bundle in {bundle.folder}: its manifest has been changed")
        return bundle

    def active(self, name: str) -> Bundle:
        return self.load(name, self.releases(name).active)

    def for_view(self, view: View) -> Bundle | None:
        return self.active(view.model) if view.model else None

    def add(self, bundle: Bundle, version: str) -> None:
        """Copy it in, so that no reader can see half of it. A damaged copy is replaced."""
        name = bundle.manifest.name
        try:
            self.load(name, version)
        except TocsinError:
            folder = self._folder(name)
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
                copy = shutil.copytree(bundle.folder, Path(scratch, "bundle"))
                shutil.rmtree(folder / bundle.version, ignore_errors=True)
                copy.rename(folder / bundle.version)

    def release(self, name: str, releases: Releases) -> None:
        if self._chosen.get(name, releases.active) != releases.active:
            raise TocsinError(f"models.use holds {name} at {self._chosen[name]}; remove that setting first")
        draft = self._folder(name) / ".releases.json"
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(releases)) + b"\n")
        draft.replace(draft.with_name("releases.json"))

    def _folder(self, name: str) -> Path:
        if self._directory is None:
            raise TocsinError("set models.directory (TOCSIN_MODELS__DIRECTORY) to a folder that detectors can read")
        return self._directory / name
