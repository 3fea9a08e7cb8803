"""Opening the incident database, and bringing its schema up to date."""

import threading
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.exc import ArgumentError, DatabaseError, OperationalError

from tocsin.config import IncidentSettings
from tocsin.errors import TocsinError, Unavailable

_migrating = threading.Lock()  # Alembic keeps the running migration in a global.


def connect(settings: IncidentSettings, *, create: bool = True) -> sa.Engine:
    """Failures of the engine that may pass, such as a full disk, are raised as `Unavailable`."""
    try:
        url = sa.make_url(settings.database_url.get_secret_value())
    except ArgumentError:
        url = None
    if url is None or url.drivername != "sqlite" or url.database in (None, "", ":memory:"):
        raise TocsinError("incidents.database_url must name a SQLite file, as in sqlite:///tocsin.db")
    path = Path(str(url.database))
    if not path.exists():
        if not create:
            raise TocsinError(f"there is no database at {path.absolute()}; set incidents.database_url")
        try:
            path.touch(mode=0o600)
        except OSError as error:
            raise TocsinError(f"cannot create the database {path.absolute()}: {error.strerror}") from None
    engine = sa.create_engine(url, connect_args={"timeout": 15, "isolation_level": None})
    sa.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA journal_mode=WAL"))
    # Every transaction reads before it writes, so it takes the write lock from its start.
    sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
    sa.event.listen(engine, "handle_error", _translate)
    try:
        _migrate(engine)
    except CommandError as error:
        raise TocsinError(f"{path} was written by a later release of Tocsin ({error})") from None
    except DatabaseError as error:
        raise TocsinError(f"{path} cannot be used: {error.orig}") from None
    return engine


def _translate(context: Any) -> None:
    if isinstance(context.sqlalchemy_exception, OperationalError):
        raise Unavailable(f"the incident database failed: {context.original_exception}")


def _migrate(engine: sa.Engine) -> None:
    config = Config()
    config.set_main_option("script_location", "tocsin.incidents:migrations")
    with _migrating, engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
