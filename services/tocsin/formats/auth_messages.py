"""What sshd and PAM say about logins.

The client chooses its user name, which may imitate the rest of a line. So each pattern is tied to both ends of the
message, and takes the last address in it.
"""

import re
from typing import NoReturn

from tocsin.events.logins import LoggedLogin
from tocsin.events.rows import MAX_TEXT
from tocsin.formats.codes import CODES
from tocsin.formats.outcomes import Ignored
from tocsin.formats.shapes import Several
from tocsin.methods.attempts import ACCEPTED, CLOSED, EXCEEDED, FAILED, INTERACTIVE, INVALID, PAM, PAM_OF_SSHD

# Repeats are of one connection, which sshd ends after six failures unless told otherwise.
MAX_REPEATS = 50
# sshd cuts its messages at half of this.
MAX_MESSAGE = 2048

_PORT = r"port (?P<port>\d{1,5})"
_FROM = rf"from (?P<ip>\S+) {_PORT}"
_NAME = r"(?P<invalid>(?:invalid|illegal) user )?(?P<user>.*)"
_ACCEPTED = re.compile(rf"Accepted (?P<method>\S+) for (?P<user>.+?) {_FROM}(?: ssh\d?)?(?:: .*)?")
# A failed key is left out: clients offer one after another. If all fail, the closing line counts.
_FAILURES = [
    (FAILED, re.compile(rf"Failed (?:password|keyboard-interactive\S*) for {_NAME} {_FROM}(?: ssh\d?)?")),
    (INVALID, re.compile(rf"(?P<invalid>I(?:nvalid|llegal) user )(?P<user>.*) from (?P<ip>\S+)(?: {_PORT})?")),
    (INVALID, re.compile(r"User (?P<user>.+) from (?P<ip>\S+) not allowed because [\w ']+")),
    (INTERACTIVE, re.compile(rf"error: PAM: [\w ]{{1,80}}? for {_NAME} from (?P<ip>\S+)")),
    (EXCEEDED, re.compile(rf"error: maximum authentication attempts exceeded for {_NAME} {_FROM} ssh\d?")),
    (
        CLOSED,
        re.compile(
            r"(?:Connection (?:closed|reset) by|Disconnected from|Disconnecting) "
            rf"(?:authenticating|(?P<invalid>invalid)) user (?P<user>.*) (?P<ip>\S+) {_PORT}"
            r"(?:: Too many authentication failures)?"
        ),
    ),
]  # fmt: skip
_BY_START: dict[str, list[tuple[int, re.Pattern[str]]]] = {
    "Fail": _FAILURES[:1],
    **dict.fromkeys(["Inva", "Ille"], _FAILURES[1:2]),
    "User": _FAILURES[2:3],
    "erro": _FAILURES[3:5],
    **dict.fromkeys(["Conn", "Disc"], _FAILURES[5:]),
}
_REPEATED = re.compile(r"message repeated (\d{1,9}) times: \[ ?(.*?) ?\]")
_PAM = re.compile(r"(?:pam_(?P<module>unix|sss)\((?P<service>[^:)]+):\w+\): |PAM )?(?P<text>.*)")
_PAM_FAILURE = re.compile(
    r"(?:(?P<more>\d{1,9}) more )?authentication failures?; logname=.*? rhost=(?P<ip>\S*)(?: +user=(?P<user>.*))?"
)
_PAM_SUCCESS = re.compile(r"authentication success; logname=.*? rhost=(?P<ip>\S*) +user=(?P<user>.+)")
_PAM_SESSION = re.compile(r"session (?:(?P<opened>opened)|closed) for user (?P<user>.+?)(?:\(uid=\d+\))?(?: by .*)?")
# The PAM services through which people come in. The others change user or run jobs.
_DOORS = frozenset(
    ["sshd", "login", "remote", "gdm", "gdm-password", "lightdm", "sddm", "xrdp-sesman", "cockpit", "vsftpd", "proftpd"]
)
_PAM_STARTS = ("pam_unix(", "pam_sss(", "PAM ")
_OLD_PAM = "(pam_unix)"


def is_about_logins(program: str, message: str) -> bool:
    return program.startswith("sshd") or program.endswith(_OLD_PAM) or message.startswith(_PAM_STARTS)


def _address(text: str) -> str | None:
    """With UseDNS, some lines have a host name instead."""
    try:
        return text if any(CODES["ip"][text]) else None
    except ValueError:
        return None


def read_message(time: float, program: str, session: str | None, message: str) -> LoggedLogin:
    """Raises Ignored for any other message, and Several for one that stands for several."""
    if len(message) > MAX_MESSAGE:
        raise Ignored("a syslog line that is too long to be about a login")
    message = message.strip().removesuffix(" [preauth]")
    if message.startswith("message rep") and (repeated := _REPEATED.fullmatch(message)):
        _repeat(_read_once(time, program, session, repeated[2].removesuffix(" [preauth]")), repeated[1])
    return _read_once(time, program, session, message)


def _repeat(login: LoggedLogin, times: str) -> NoReturn:
    raise Several([login] * max(min(int(times), MAX_REPEATS), 1))


def _read_once(time: float, program: str, session: str | None, message: str) -> LoggedLogin:
    if program.endswith(_OLD_PAM) or message.startswith(_PAM_STARTS):
        return _read_pam(time, program, session, message)
    if not program.startswith("sshd"):
        raise Ignored("a syslog line that is not from sshd or PAM")
    if message.startswith("Accepted") and (found := _ACCEPTED.fullmatch(message)):
        is_typed = found["method"].startswith(("password", "keyboard"))
        user, ip = found["user"][:MAX_TEXT], _address(found["ip"])
        return LoggedLogin(time, "success", user, ip, session, passwordless=not is_typed, line=ACCEPTED)
    for kind, pattern in _BY_START.get(message[:4], ()):
        if found := pattern.fullmatch(message):
            parts = found.groupdict()
            user, ip, line = found["user"][:MAX_TEXT], _address(found["ip"]), kind + int(parts.get("port") or 0) % 65536
            if ip or user:
                failure = LoggedLogin(
                    time, "failure", user, ip, session, unknown_user=bool(parts.get("invalid")), line=line
                )
                failure.passwordless = kind in (CLOSED, EXCEEDED)  # Had a password failed, its own line would count.
                return failure
    raise Ignored("sshd says nothing here of a login")


def _read_pam(time: float, program: str, session: str | None, message: str) -> LoggedLogin:
    parts = _PAM.fullmatch(message)
    service = (parts and parts["service"]) or program.removesuffix(_OLD_PAM).removesuffix("-session")
    if not parts or service not in _DOORS:
        raise Ignored("PAM says nothing here of a login")
    # Today's sshd writes lines of its own beside these, and they always name the address.
    has_own_lines = service == "sshd" and not program.endswith(_OLD_PAM)
    if parts["module"] == "sss":  # It follows a failure of pam_unix, which knows only local accounts.
        if has_own_lines or not (found := _PAM_SUCCESS.fullmatch(parts["text"])):
            raise Ignored("PAM says nothing new here of a login")
        return LoggedLogin(time, "success", found["user"][:MAX_TEXT], _address(found["ip"]))
    if found := _PAM_FAILURE.fullmatch(parts["text"]):
        user, ip = (found["user"] or "")[:MAX_TEXT], _address(found["ip"])
        if has_own_lines and (found["more"] or not ip):
            raise Ignored("sshd's own lines report these attempts")
        if not (user or ip):
            raise Ignored("PAM names neither an account nor an address")
        failure = LoggedLogin(
            time, "failure", user, ip, session, unknown_user=not user, line=PAM_OF_SSHD if has_own_lines else PAM
        )
        return _repeat(failure, found["more"]) if found["more"] else failure
    if (found := _PAM_SESSION.fullmatch(parts["text"])) and not (found["opened"] and has_own_lines):
        return LoggedLogin(time, "success" if found["opened"] else "logout", found["user"][:MAX_TEXT], None, session)
    raise Ignored("PAM says nothing new here of a login")
