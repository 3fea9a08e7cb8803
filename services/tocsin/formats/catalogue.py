"""Every format, in the order in which a record is shown to them, and the packer of each stream."""

from collections.abc import Callable

from tocsin.config import InputSettings
from tocsin.errors import TocsinError
from tocsin.events import Click, Flow, Login, Vitals
from tocsin.formats.access_log import AccessLog
from tocsin.formats.auth0 import Auth0
from tocsin.formats.aws_vpc import AwsVpc
from tocsin.formats.click_rows import ClickPacker
from tocsin.formats.ecs import Ecs
from tocsin.formats.entra import Entra
from tocsin.formats.fhir import Fhir
from tocsin.formats.flow_rows import FlowPacker
from tocsin.formats.hl7v2 import Hl7
from tocsin.formats.keycloak import Keycloak
from tocsin.formats.login_rows import LoginPacker
from tocsin.formats.mapped import Mapped
from tocsin.formats.monitor import Monitor
from tocsin.formats.native import Native
from tocsin.formats.okta import Okta
from tocsin.formats.packing import Packer
from tocsin.formats.segment import Segment
from tocsin.formats.shapes import Format
from tocsin.formats.snowplow import Snowplow
from tocsin.formats.sshd import Sshd
from tocsin.formats.suricata import Suricata
from tocsin.formats.vitals_rows import VitalsPacker
from tocsin.formats.wall_clock import WallClock
from tocsin.formats.windows import Windows
from tocsin.formats.zeek import Zeek


def formats(settings: InputSettings, latest: Callable[[], float], title: str | None = None) -> list[Format]:
    """`latest` gives the time after which a stamp with no year belongs to the year before."""
    clock = WallClock(settings.timezone, latest)
    mappings = [Mapped(*mapping) for mapping in settings.mappings.items()]
    known: list[Format] = [
        *(provider(mappings) for provider in (Okta, Entra, Auth0, Windows, Ecs)),
        Keycloak(mappings, clock),
        *mappings,
        Zeek(),
        Suricata(),
        AwsVpc(),
        Segment(),
        Snowplow(),
        Sshd(clock),
        AccessLog(settings.clicks),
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
    return {
        Flow.stream: FlowPacker(),
        Login.stream: LoginPacker(settings),
        Click.stream: ClickPacker(settings),
        Vitals.stream: VitalsPacker(),
    }
