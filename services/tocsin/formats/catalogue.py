"""Every format, in the order in which a record is shown to them, and the packer of each stream."""

from collections.abc import Callable

from tocsin.config import InputSettings
from tocsin.errors import TocsinError
from tocsin.events import Flow, Login, Vitals
from tocsin.formats.fhir import Fhir
from tocsin.formats.hl7v2 import Hl7
from tocsin.formats.monitor import Monitor
from tocsin.formats.vitals_rows import VitalsPacker
from tocsin.formats.aws_vpc import AwsVpc
from tocsin.formats.flow_rows import FlowPacker
from tocsin.formats.login_rows import LoginPacker
from tocsin.formats.mapped import Mapped
from tocsin.formats.native import Native
from tocsin.formats.packing import Packer
from tocsin.formats.shapes import Format
from tocsin.formats.sshd import Sshd
from tocsin.formats.suricata import Suricata
from tocsin.formats.wall_clock import WallClock
from tocsin.formats.zeek import Zeek


def formats(settings: InputSettings, latest: Callable[[], float], title: str | None = None) -> list[Format]:
    """`latest` gives the time after which a stamp with no year belongs to the year before."""
    clock = WallClock(settings.timezone, latest)
    known = [
        *(Mapped(*mapping) for mapping in settings.mappings.items()),
        Zeek(),
        Suricata(),
        AwsVpc(),
        Sshd(clock),
        Fhir(settings.timezone),
        Hl7(clock),
        Monitor(title),
        Native(),
    ]
    chosen = [family for family in known if settings.format in (None, family.name)]
    if not chosen:
        names = ", ".join(family.name for family in known)
        raise TocsinError(f"there is no format {settings.format!r}; choose from {names}")
    return chosen


def packers(settings: InputSettings) -> dict[str, Packer]:
    return {Flow.stream: FlowPacker(), Login.stream: LoginPacker(settings), Vitals.stream: VitalsPacker()}
