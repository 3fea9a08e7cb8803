"""Small made-up logs, and short ways to read and scan them."""

import json
import time
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

import msgspec

from tocsin.config import InputSettings, Settings
from tocsin.engine.scanner import Scanner
from tocsin.events import Source, to_native
from tocsin.formats.reader import Reader
from tocsin.training.logins.attacks import KINDS
from tocsin.training.logins.simulation import simulate
from tocsin.training.simulation import office_log

T0 = 1_760_000_000
RECENTLY = int(time.time()) - 5 * 3600


def flow(at=0, src="10.0.0.1", dst="10.0.0.2", port=80, state="SF", protocol="tcp", **more):
    """A native record, `at` seconds after T0."""
    packets = {"src_packets": 1, "dst_packets": 0} if state == "S0" else {"src_packets": 9, "dst_packets": 9}
    fields = {
        "time": T0 + at,
        "src_ip": src,
        "dst_ip": dst,
        "dst_port": port,
        "protocol": protocol,
        "state": state,
    }
    return json.dumps(fields | packets | more).encode()


@cache
def office():
    """Four recent hours in which every rule fires."""
    return office_log(RECENTLY, hosts=12)


def login(at=0, outcome="success", user="kim", ip="198.51.100.7", **more):
    """A native record, `at` seconds after T0."""
    fields = {"type": "login", "time": T0 + at, "outcome": outcome, "user": user, "ip": ip} | more
    return json.dumps({name: value for name, value in fields.items() if value is not None}).encode()


@cache
def staff():
    """Three recent weeks of logins in which every rule fires, and then some lines of sshd."""
    lines = simulate(80, 21, dict.fromkeys(KINDS, 2), start=RECENTLY // 86400 * 86400 - 24 * 86400).lines
    for pid in range(12):
        header = f"{datetime.fromtimestamp(RECENTLY + 9 * pid, UTC).isoformat()} gate sshd[{pid}]:"
        pam = "pam_unix(sshd:auth): authentication failure; logname= uid=0 euid=0 tty=ssh ruser= rhost=203.0.113.9"
        lines += [f"{header} {pam} user=root".encode()]
        lines += [f"{header} Failed password for root from 203.0.113.9 port {4000 + pid} ssh2".encode()]
    return lines


def read(records, **settings):
    return Reader(InputSettings(**settings)).read([r.encode() if isinstance(r, str) else r for r in records])


def parsed(records, **settings):
    """The events in their native form. Nothing may be rejected."""
    reading = read(records, **settings)
    assert [str(skip.cause) for skip in reading.skips if skip.rejected] == []
    return msgspec.to_builtins([event for batch in reading.batches.values() for event in to_native(batch)])


def events_of(reading):
    """The rows of its only stream."""
    (batch,) = reading.batches.values()
    return batch.events


def batch_of(records, **settings):
    (batch,) = read(records, **settings).batches.values()
    return replace(batch, sources={0: Source("test.log")})


def scan(records, **network):
    return Scanner(Settings(network=network)).scan(batch_of(records))


def found(records, rule, **network):
    return [finding for finding in scan(records, **network).findings if finding.rule == rule]


def alerts(records, *rules, preset=None, **logins):
    """The findings on logins, of these rules if any are named."""
    findings = Scanner(Settings(preset=preset, logins=logins)).scan(batch_of(records)).findings
    return [finding for finding in findings if not rules or finding.rule in rules]


def write_log(path, records):
    path.write_bytes(b"\n".join([*records, b""]))
    return path
