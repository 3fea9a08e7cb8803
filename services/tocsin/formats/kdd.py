"""Connection records of the KDD Cup 1999 and NSL-KDD. They have no time or address, so they are no flows."""

import math
import re
from collections.abc import Sequence

import msgspec
import numpy as np

from tocsin.events import Rows
from tocsin.events.flows import STATES, Seconds
from tocsin.events.rows import ABSENT, STAMP
from tocsin.formats.outcomes import NoRecord, Rejected, Skip, Skipped, shown
from tocsin.formats.tables import split_cells
from tocsin.formats.values import read_value

NAME = "kdd"
CLASSES = ("normal", "dos", "probe", "r2l", "u2r")
COLUMNS = (
    "duration", "protocol_type", "service", "flag", "src_bytes", "dst_bytes", "land", "wrong_fragment", "urgent",
    "hot", "num_failed_logins", "logged_in", "num_compromised", "root_shell", "su_attempted", "num_root",
    "num_file_creations", "num_shells", "num_access_files", "num_outbound_cmds", "is_host_login",
    "is_guest_login", "count", "srv_count", "serror_rate", "srv_serror_rate", "rerror_rate", "srv_rerror_rate",
    "same_srv_rate", "diff_srv_rate", "srv_diff_host_rate", "dst_host_count", "dst_host_srv_count",
    "dst_host_same_srv_rate", "dst_host_diff_srv_rate", "dst_host_same_src_port_rate",
    "dst_host_srv_diff_host_rate", "dst_host_serror_rate", "dst_host_srv_serror_rate", "dst_host_rerror_rate",
    "dst_host_srv_rerror_rate",
)  # fmt: skip
_SERVICES = (
    "IRC", "X11", "Z39_50", "auth", "bgp", "courier", "csnet_ns", "ctf", "daytime", "discard", "domain",
    "domain_u", "echo", "eco_i", "ecr_i", "efs", "exec", "finger", "ftp", "ftp_data", "gopher", "hostnames",
    "http", "http_443", "imap4", "iso_tsap", "klogin", "kshell", "ldap", "link", "login", "mtp", "name",
    "netbios_dgm", "netbios_ns", "netbios_ssn", "netstat", "nnsp", "nntp", "ntp_u", "other", "pm_dump", "pop_2",
    "pop_3", "printer", "private", "red_i", "remote_job", "rje", "shell", "smtp", "sql_net", "ssh", "sunrpc",
    "supdup", "systat", "telnet", "tftp_u", "tim_i", "time", "urh_i", "urp_i", "uucp", "uucp_path", "vmnet",
    "whois", "aol", "harvest", "http_2784", "http_8001", "icmp",
)  # fmt: skip
# A category is held as its position here. A service that is not listed counts as missing.
CATEGORIES: dict[str, Sequence[str | None]] = {
    "protocol_type": ("icmp", "tcp", "udp"),
    "service": _SERVICES,
    "flag": STATES[1:],
}
# The two columns left out are 0 throughout the training data.
INFORMATIVE = tuple(name for name in COLUMNS if name not in ("num_outbound_cmds", "is_host_login"))
DISCRETE = (*CATEGORIES, "land", "logged_in", "root_shell", "su_attempted", "is_guest_login")
_ATTACKS = {
    "dos": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "probe": "ipsweep mscan nmap portsweep saint satan",
    "r2l": "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy warezclient "
    "warezmaster worm xlock xsnoop",
    "u2r": "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
}
CLASS_OF_LABEL = {name: name for name in CLASSES} | {
    attack: name for name, attacks in _ATTACKS.items() for attack in attacks.split()
}

FEATURES = np.dtype([(name, "<f4") for name in COLUMNS])
KDD = np.dtype([*STAMP, ("features", "<f4", (len(COLUMNS),)), ("label", "S20")])

_MISSING = ABSENT | {"?"}
_ROW = re.compile(rb'[\d."?eE+]*([,;\t]) *"?(?:tcp|udp|icmp)"?(?:\1[^,;\t]*+){39}', re.IGNORECASE)
_HEADER = re.compile(rb"\W*duration\W+protocol_type\W+service\W", re.IGNORECASE)
_CODES = {column: {str(name).lower(): at for at, name in enumerate(names)} for column, names in CATEGORIES.items()}
_NUMBERS = [column for column in COLUMNS if column not in CATEGORIES]
_decode_numbers = msgspec.json.Decoder(list[float]).decode


def is_kdd(record: bytes) -> bool:
    return bool(_ROW.match(record) or _HEADER.match(record))


def _number(column: str, cell: str) -> float:
    try:
        return math.nan if cell.strip() in _MISSING else float(read_value(column, Seconds, cell.strip(), None))
    except ValueError:
        raise Rejected(f"{column} is {shown(cell)}, but it must be a plain number from 0 to 2^32") from None


def _category(column: str, cell: str) -> float:
    code = _CODES[column].get(cell.strip().lower(), math.nan)
    if math.isnan(code) and column != "service" and cell.strip() not in _MISSING:
        raise Rejected(f"{column} is {shown(cell)}, but it must be one of {', '.join(map(str, CATEGORIES[column]))}")
    return code


def _read(record: bytes) -> tuple[list[float], bytes]:
    line = record.decode(errors="replace")
    if not line.strip(",; \t") or (not line[:1].isdigit() and _HEADER.match(record)):
        raise NoRecord("a header or blank line")
    cells = split_cells(line, max(";\t,", key=line.count))
    if not len(COLUMNS) <= len(cells) <= len(COLUMNS) + 2:
        raise Rejected(f"the row has {len(cells)} columns, but a KDD record has 41, and then perhaps a label")
    numeric = [cells[0], *cells[4 : len(COLUMNS)]]
    try:
        values = _decode_numbers(f"[{','.join(numeric)}]")
    except (msgspec.DecodeError, RecursionError):
        values = []
    if len(values) != len(numeric) or not 0 <= min(values) <= max(values) <= 2**32:
        values = list(map(_number, _NUMBERS, numeric))
    values[1:1] = map(_category, CATEGORIES, cells[1:4])
    return values, "".join(cells[len(COLUMNS) :][:1]).strip(' ".').encode()


def read(records: Sequence[bytes]) -> tuple[Rows, list[Skip]]:
    """A row's `offset` is the position of its record."""
    positions, read_rows, skips = [], [], []
    for position, record in enumerate(records):
        try:
            read_rows.append(_read(record))
            positions.append(position)
        except Skipped as cause:
            skips.append(Skip(position, 0, cause.with_traceback(None), record))
    rows = np.zeros(len(positions), KDD)
    if positions:
        rows["offset"] = positions
        rows["features"], rows["label"] = zip(*read_rows, strict=True)
    return rows, skips


def features_of(rows: Rows) -> Rows:
    return np.ascontiguousarray(rows["features"]).view(FEATURES).ravel()


def to_records(rows: Rows) -> list[dict[str, object]]:
    """For `tocsin parse`. Missing values are left out."""
    records = []
    for values, label in zip(rows["features"].astype(float).round(6).tolist(), rows["label"].tolist(), strict=True):
        record: dict[str, object] = {"type": NAME}
        for name, value in zip(COLUMNS, values, strict=True):
            if not math.isnan(value):
                record[name] = CATEGORIES[name][int(value)] if name in CATEGORIES else value
        records.append(record | ({"label": label.decode(errors="replace")} if label else {}))
    return records
