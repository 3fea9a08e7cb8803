"""What `tocsin run NAME` starts."""

from functools import partial

from tocsin.adapters.logs import configure_logging
from tocsin.apps.host import Opener, host
from tocsin.config import Settings

PORTS = {
    "all": 9470,
    "router": 9471,
    "network": 9472,
    "notifier": 9473,
    "logins": 9474,
    "gateway": 9475,
    "clicks": 9476,
    "vitals": 9477,
}
STREAMS = ("network", "logins", "clicks", "vitals")


def _openers(name: str, settings: Settings) -> dict[str, Opener]:
    """A service imports only its own libraries."""
    openers: dict[str, Opener] = {}
    if name in ("router", "all"):
        from tocsin.apps.router import Router

        openers["router"] = partial(Router, settings)
    if name in (*STREAMS, "all"):
        from tocsin.apps.worker import Worker

        openers |= {stream: partial(Worker, stream, settings) for stream in STREAMS if name in (stream, "all")}
    if name in ("notifier", "all"):
        from tocsin.apps.courier import Courier
        from tocsin.apps.notifier import Notifier

        openers["notifier"] = partial(Notifier, settings)
        openers |= {channel: partial(Courier, channel, settings) for channel in settings.channels}
    if name in ("gateway", "all"):
        from tocsin.apps.gateway.service import Gateway

        openers["gateway"] = partial(Gateway, settings)
    return openers


def launch(name: str, settings: Settings) -> int:
    configure_logging(settings.service.log_level)
    return host(name, _openers(name, settings), settings.service, settings.service.port or PORTS[name])
