"""`tocsin models`: which bundle is in use, and changing that safely."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli.options import Config, LabelColumn, LabelFile, load_settings
from tocsin.errors import TocsinError

if TYPE_CHECKING:
    from tocsin.engine.bundles import Bundle
    from tocsin.engine.library import Library

app = typer.Typer(no_args_is_help=True, help="List, verify, shadow, promote and roll back model bundles.")

_NAMING = "A bundle's folder, or a name from `tocsin models list`, such as flow@shipped."
Reference = Annotated[str, typer.Argument(help=_NAMING, metavar="BUNDLE")]
Name = Annotated[str, typer.Argument(help="The model.")]


def _library(config: Path | None) -> "Library":
    from tocsin.engine.library import Library

    return Library(load_settings(config).models)


def _find(library: "Library", reference: str) -> tuple["Bundle", str]:
    """The bundle, and the version under which the library knows it or will."""
    from tocsin.engine.bundles import Bundle
    from tocsin.engine.models import MODELS

    name, _, version = reference.partition("@")
    if name in MODELS and version in library.versions(name):
        return library.load(name, version), version
    if not Path(reference).is_dir():
        raise TocsinError(f"there is no bundle {reference}. {_NAMING}")
    return (bundle := Bundle(Path(reference))), bundle.version


@app.command("list")
def list_bundles(config: Config = None) -> None:
    """Show the bundles at hand, and which are active or in shadow."""
    from tocsin.cli.terminal import print_table
    from tocsin.engine.models import MODELS

    library, rows = _library(config), []
    for name in MODELS:
        releases = library.releases(name)
        for version in dict.fromkeys([*library.versions(name), releases.active]):
            role = "active" if version == releases.active else "shadow" if version == releases.shadow else ""
            try:
                manifest = library.load(name, version).manifest
                rows.append([f"{name}@{version}", role, manifest.method, f"{manifest.threshold:.4f}"])
            except TocsinError:
                rows.append([f"{name}@{version}", role, "unusable: see `tocsin models verify`", ""])
    print_table(None, ["Bundle", "Role", "Method", "Threshold"], rows)


@app.command()
def verify(
    bundles: Annotated[list[str] | None, typer.Argument(help=f"{_NAMING} All by default.")] = None,
    config: Config = None,
) -> None:
    """Check the checksums, features and golden vectors of bundles."""
    from tocsin.engine.models import MODELS

    library, faults = _library(config), []
    known = [f"{name}@{one}" for name in MODELS for one in (*library.versions(name), library.releases(name).active)]
    for reference in bundles or dict.fromkeys(known):
        try:
            print(f"{reference}: sound ({_find(library, reference)[0].label})")
        except TocsinError as error:
            faults.append(str(error))
    if faults:
        raise TocsinError("\n".join(faults))


@app.command()
def shadow(
    bundle: Reference,
    stop: Annotated[bool, typer.Option("--stop", help="End the shadow run of this bundle's model.")] = False,
    config: Config = None,
) -> None:
    """Have detectors score with a bundle beside the active one, raising no findings from it."""
    from msgspec.structs import replace

    from tocsin.engine.models import model_named

    library = _library(config)
    if stop:
        name, version = model_named(bundle.partition("@")[0]).name, None
    else:
        found, version = _find(library, bundle)
        name = found.manifest.name
    releases = library.releases(name)
    if version:
        library.add(found, version)
    library.release(name, replace(releases, shadow=version))
    print(f"{name}@{version} runs in shadow" if version else f"no {name} bundle runs in shadow")


@app.command()
def promote(
    bundle: Reference,
    logs: Annotated[list[Path] | None, typer.Option("--on", help="A labelled log to compare on. Repeatable.")] = None,
    label_column: LabelColumn = None,
    labels: LabelFile = None,
    force: Annotated[bool, typer.Option("--force", help="Promote it even if it is worse.")] = False,
    config: Config = None,
) -> None:
    """Make a bundle active, unless it is measurably worse than the active one."""
    from msgspec.structs import replace

    from tocsin.cli.terminal import print_table
    from tocsin.training.logs import load_logs
    from tocsin.training.promotion import comparisons

    settings, library = load_settings(config), _library(config)
    candidate, version = _find(library, bundle)
    releases = library.releases(name := candidate.manifest.name)
    if version == releases.active:
        library.add(candidate, version)
        print(f"{name}@{version} is active already")
        return
    if not force:
        labelled = load_logs(logs, label_column, labels, settings) if logs else []
        if any(log.labels is None or log.model.name != name for log in labelled):
            raise TocsinError(f"logs to compare on must be for the {name} model, with --label-column or --labels")
        for log in labelled:
            print(log.account, file=sys.stderr)
        try:
            active = library.active(name)
        except TocsinError as error:
            raise TocsinError(
                f"{error}; with nothing to compare with, use --force or `tocsin models rollback`"
            ) from None
        found = comparisons(active, candidate, labelled, settings)
        print_table(
            "Active bundle, then candidate",
            ["On", "Recall", "False positives", "AUC", "Verdict"],
            [one.cells() for one in found],
        )
        if worse := [one.data for one in found if one.is_worse]:
            raise TocsinError(
                f"{candidate.label} is measurably worse on {' and '.join(worse)}; --force promotes it anyway"
            )
    library.add(candidate, version)
    shadowing = None if releases.shadow == version else releases.shadow
    library.release(
        name,
        replace(releases, active=version, shadow=shadowing, earlier=(*releases.earlier, releases.active)),
    )
    print(f"{name}@{version} is active; `tocsin models rollback {name}` undoes this")


@app.command()
def rollback(name: Name = "flow", config: Config = None) -> None:
    """Go back to the bundle that was active before."""
    from msgspec.structs import replace

    from tocsin.engine.models import model_named

    library = _library(config)
    releases = library.releases(model_named(name).name)
    earlier = list(releases.earlier)
    while earlier:
        try:
            library.load(name, version := earlier.pop())
        except TocsinError as error:
            print(f"passing over {name}@{version}: {error}", file=sys.stderr)
            continue
        library.release(name, replace(releases, active=version, earlier=tuple(earlier)))
        print(f"{name}@{version} is active")
        return
    raise TocsinError(f"there is no earlier {name} bundle to go back to")
