"""Structured logs: one JSON object a line, on standard error."""

import logging

from pythonjsonlogger.msgspec import MsgspecFormatter


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        MsgspecFormatter(
            ["levelname", "name", "message"],
            rename_fields={"levelname": "level", "name": "logger"},
            timestamp="time",
        )
    )
    logging.basicConfig(
        level=max(logging.getLevelNamesMapping()[level.upper()], logging.WARNING),
        handlers=[handler],
        force=True,
    )
    logging.captureWarnings(True)
    logging.getLogger("tocsin").setLevel(level.upper())
    # kafka-python logs every try at a dead broker. Tocsin reports the failure once it is one.
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
