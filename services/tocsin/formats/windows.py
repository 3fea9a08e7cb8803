"""Logons in Windows' Security log, as Winlogbeat and Elastic Agent send them."""

from typing import Any

from tocsin.events.logins import LoggedLogin
from tocsin.formats.outcomes import Ignored
from tocsin.formats.providers import Provider, address, login, place, shape, text

_OUTCOMES = {"4624": "success", "4625": "failure", "4634": "logout"}
_AUDITING = (None, "Microsoft-Windows-Security-Auditing")
# The system, scheduled tasks, services, and `runas /netonly`, which checks no password.
_UNATTENDED = ("0", "4", "5", "9")
_NETWORK, _AT_THE_KEYBOARD = "3", ("2", "7", "11")
_NO_ACCOUNT = "0xc0000064"
_YES = ("%%1842", "Yes")
_LOOPBACK = ("127.", "::ffff:127.")


def _lower(value: Any) -> str:
    return (text(value) or "").lower()


def _device(record: Any, kind: str | None, ip: str | None, computer: str) -> str | None:
    """Over Remote Desktop, the workstation that Windows names is the one that was reached."""
    own, workstation = computer.partition(".")[0], _lower(record.workstation)
    if kind in _AT_THE_KEYBOARD and not ip:
        return own or None
    return workstation if kind == _NETWORK and workstation not in ("", own) else None


def _login(record: Any) -> LoggedLogin:
    event = text(record.event)
    if event not in _OUTCOMES or text(record.provider) not in _AUDITING:
        raise Ignored("a Windows event that is no logon or logoff")
    if (kind := text(record.kind)) in _UNATTENDED:
        raise Ignored("a Windows logon of the system, a service or a task")
    if text(record.elevated) in _YES and text(record.linked) not in (None, "0x0"):
        raise Ignored("the elevated twin of an administrator's Windows logon")
    ip = address(record.source) or address(record.parsed_source)
    if ip and (ip == "::1" or ip.startswith(_LOOPBACK)):
        ip = None
    computer, logon = _lower(record.computer), _lower(record.logon)
    session = f"{computer[:255]}:{logon[:32]}" if logon else None
    one = login(record.time, _OUTCOMES[event], text(record.user), ip, session)
    one.device = _device(record, kind, ip, computer)
    one.unknown_user = event == "4625" and _NO_ACCOUNT in (_lower(record.status), _lower(record.substatus))
    one.passwordless = event == "4624" and kind == _NETWORK and text(record.package) == "Kerberos"
    return place(one, record.country, record.asn, record.latitude, record.longitude)


_DATA = {
    "user": "TargetUserName",
    "source": "IpAddress",
    "kind": "LogonType",
    "logon": "TargetLogonId",
    "linked": "TargetLinkedLogonId",
    "elevated": "ElevatedToken",
    "workstation": "WorkstationName",
    "package": "AuthenticationPackageName",
    "status": "Status",
    "substatus": "SubStatus",
}
_PATHS = {name: f"winlog.event_data.{key}" for name, key in _DATA.items()} | {
    "time": "@timestamp",
    "event": "winlog.event_id",
    "provider": "winlog.provider_name",
    "computer": "winlog.computer_name",
    # Only an ingest pipeline adds the rest.
    "parsed_source": "source.ip",
    "country": "source.geo.country_iso_code",
    "latitude": "source.geo.location.lat",
    "longitude": "source.geo.location.lon",
    "asn": "source.as.number",
}


class Windows(Provider):
    name = "windows"
    shapes = (shape(_login, _PATHS, having=["winlog.event_id"]),)
