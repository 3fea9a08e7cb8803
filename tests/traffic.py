"""Small made-up logs, and short ways to read and scan them."""

import json
import time
from functools import cache

import msgspec

from tocsin.apps.embedded import Scanner
from tocsin.config import InputSettings, Settings
from tocsin.events import Batch, Source, to_flows
from tocsin.formats.reader import Reader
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


def read(records, **settings):
    return Reader(InputSettings(**settings)).read([r.encode() if isinstance(r, str) else r for r in records])


def parsed(records, **settings):
    """The events in their native form. Nothing may be rejected."""
    reading = read(records, **settings)
    assert [str(skip.cause) for skip in reading.skips if skip.rejected] == []
    return msgspec.to_builtins(to_flows(reading.events))


def batch_of(records):
    return Batch(read(records).events, {0: Source("test.log")})


def scan(records, **network):
    return Scanner(Settings(network=network)).scan(batch_of(records))


def found(records, rule, **network):
    return [finding for finding in scan(records, **network).findings if finding.rule == rule]


def write_log(path, records):
    path.write_bytes(b"\n".join([*records, b""]))
    return path
