"""Commands for a deployment on Kafka and Redis."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from tocsin.cli.options import Config, Files, Preset, load_settings
from tocsin.errors import TocsinError


class ServiceName(StrEnum):
    ROUTER = "router"
    NETWORK = "network"
    LOGINS = "logins"
    CLICKS = "clicks"
    VITALS = "vitals"
    GATEWAY = "gateway"
    NOTIFIER = "notifier"
    ALL = "all"


class Listing(StrEnum):
    TABLE = "table"
    FINDINGS = "findings"
    INCIDENTS = "incidents"


def run(
    name: Annotated[ServiceName, typer.Argument(help="The service.")], preset: Preset = None, config: Config = None
) -> None:
    """Run a service, or all of them in one process, until SIGTERM."""
    settings = load_settings(config, preset=preset)
    from tocsin.apps.launch import launch

    raise typer.Exit(launch(name, settings))


def topics(config: Config = None) -> None:
    """Create the Kafka topics that are missing, and list them all."""
    settings = load_settings(config)
    from tocsin.adapters.topics import Topics

    with Topics(settings.kafka) as admin:
        for topic in admin.ensure(list(admin.plan)).values():
            print(f"{topic.name}  {topic.partitions} partitions")


def send(
    files: Files,
    topic: Annotated[str | None, typer.Option(help="An existing raw topic. PREFIX.raw by default.")] = None,
    config: Config = None,
) -> None:
    """Publish log files to Kafka unchanged, a record for each line or JSON object."""
    from tocsin.apps.sender import Sender
    from tocsin.cli.terminal import progress_bar
    from tocsin.formats.files import LogFile

    settings = load_settings(config)
    logs = [LogFile(path, settings.input.max_record_bytes) for path in files]
    sender = Sender(settings, topic)
    try:
        with progress_bar(logs) as update:
            for log in logs:
                for chunk in log.chunks():
                    sender.send(log.name, chunk.records)
                    update()
    finally:
        print(f"{sender.sent} records sent to {sender.topic}", file=sys.stderr)
    if damaged := [log.damage for log in logs if log.damage]:
        raise TocsinError("\n".join(damaged))


def incidents(
    output: Annotated[Listing, typer.Option("--output", "-o", help="All but the table are JSON Lines.")] = (
        Listing.TABLE
    ),
    clinical: Annotated[bool, typer.Option("--clinical", help="Those of patients, instead of security.")] = False,
    config: Config = None,
) -> None:
    """Show what the notifier has stored."""
    from tocsin.adapters.sql import connect
    from tocsin.cli.terminal import TABLE_ROWS, print_incidents, print_json_lines
    from tocsin.incidents.store import IncidentStore

    settings = load_settings(config)
    store = IncidentStore(connect(settings.incidents, create=False), settings, lists_patients=clinical)
    if output == Listing.TABLE:
        print_incidents(*store.most_urgent(TABLE_ROWS))
    else:
        for page in store.findings() if output == Listing.FINDINGS else store.incidents():
            print_json_lines(page)


def intruders(
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many to show.")] = 100,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines instead of a table.")] = False,
    config: Config = None,
) -> None:
    """Show the addresses that failed logins were reported from, the latest first."""
    from tocsin.adapters.redis import StateStore
    from tocsin.cli.terminal import print_json_lines, print_table
    from tocsin.events.rows import to_datetime

    listed = [(ip, to_datetime(time)) for ip, time in StateStore(load_settings(config)).intruders(0, limit)]
    if as_json:
        print_json_lines([{"ip": ip, "time": time} for ip, time in listed])
    elif listed:
        print_table(None, ["Address", "Last reported (UTC)"], [(ip, f"{time:%Y-%m-%d %H:%M}") for ip, time in listed])
    else:
        print("No intruders.")
