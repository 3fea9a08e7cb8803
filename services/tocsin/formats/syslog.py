"""The headers of syslog lines. Each pattern's last groups are the host, the program, its process and the message."""

import re

from tocsin.formats.auth_messages import is_about_logins
from tocsin.formats.wall_clock import MONTHS

YEARLESS = rf"({'|'.join(MONTHS)}) +(\d\d?) ([012]\d):([0-5]\d):([0-6]\d(?:\.\d+)?)"
_ISO = r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?)"
# The host, BusyBox's facility, the program with its process, and the message.
_REST = r" (?:([^\s\[]{1,255}+)(?<!:) )?(?:\w++\.\w++ )??([^\s:\[]++)(?:\[(\d{1,10})\])?:(?: (.*))?"
TRADITIONAL = re.compile(rf"(?:<\d{{1,3}}>)?{YEARLESS}(?:{_REST}| .*)")
RFC_3339 = re.compile(rf"(?:<\d{{1,3}}>)?{_ISO}{_REST}")
RFC_5424 = re.compile(
    rf"(?:\d+ )?<\d{{1,3}}>1 (?:{_ISO}|-) (\S+) (\S+) (\S+) \S+ "
    r'(?:-|(?:\[(?:[^"\]]|"(?:[^"\\]|\\.)*+")*+\])++)(?: \ufeff?(.*))?'
)


def other_message(line: str) -> str:
    """What follows the header. Empty if there is none, or if it is sshd's or PAM's, which quote what clients say."""
    found = TRADITIONAL.fullmatch(line) or RFC_3339.fullmatch(line) or RFC_5424.fullmatch(line)
    program, _, message = found.groups("")[-3:] if found else ("", "", "")
    return "" if is_about_logins(program.rpartition("/")[2], message) else message
