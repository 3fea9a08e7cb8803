"""Packing decoded logins into rows. As for flows, msgspec writes one buffer; here that also serves as the texts."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np

from tocsin.config import InputSettings
from tocsin.events import LOGIN, Batch, Bytes, Row, Rows
from tocsin.events.logins import MACHINE, PASSWORDLESS, PROXY, UNKNOWN_USER
from tocsin.formats.codes import CODES, LARGEST_EPOCH, Codes
from tocsin.formats.identities import Identities, digest, is_machine
from tocsin.formats.packing import require_codes, require_subject
from tocsin.formats.subjects import hash_text, pack_rows
from tocsin.methods.compiled import compiled, uncounted
from tocsin.methods.hashing import short_hash
from tocsin.methods.msgpack import (
    TRUE,
    array_length,
    big_endian,
    enter_array,
    read_ipv4,
    read_number,
    read_text,
)


@compiled
def _fill_numbers(data: Bytes, at: int, row: Row) -> int:
    row.time, at = read_number(data, at)
    row.outcome, at = data[at], at + 1
    line, at = read_number(data, at)
    asn, at = read_number(data, at)
    row.line, row.asn = line if line > 0 else 0, asn if asn > 0 else 0
    latitude, at = read_number(data, at)
    longitude, at = read_number(data, at)
    is_placed = abs(latitude) + abs(longitude) > 0  # Neither is absent, and 0,0 stands for unknown.
    row.latitude, row.longitude = (latitude, longitude) if is_placed else (np.nan, np.nan)
    for mark in (UNKNOWN_USER, PROXY, PASSWORDLESS):
        row.marks, at = row.marks | mark * (data[at] == TRUE), at + 1
    return at


@compiled
def _fill_texts(data: Bytes, at: int, row: Row) -> int:
    row.text_start = at
    at = read_text(data, at)[1]
    row.session, at = hash_text(data, at, False)
    row.device, at = hash_text(data, at, False)
    row.agent, at = hash_text(data, at, True)  # A browser that has updated itself is the same browser.
    start, at = read_text(data, at)
    row.country = short_hash(at - start, big_endian(data, start, min(at - start, 8))) if start < at else 0
    row.keystrokes = array_length(data, at)
    at = enter_array(data, at) + 9 * array_length(data, at)
    row.text_size = at - row.text_start
    return at


@uncounted
def _fill(data: Bytes, rows: Rows, lefts: Rows) -> None:
    at = enter_array(data, 0)
    for login in range(len(rows)):
        row, left = rows[login], lefts[login]
        at = _fill_numbers(data, enter_array(data, at), row)
        start, at = read_text(data, at)
        row.ip[1] = read_ipv4(data, start, at)
        left.time, left.ip = not 0 <= row.time < LARGEST_EPOCH, row.ip[1] == 0 and start != at
        # The account: an array of its digest, whether it is a machine's, and its name.
        row.user[0], row.user[1] = big_endian(data, at + 3, 8), big_endian(data, at + 11, 8)
        row.marks |= MACHINE * (data[at + 19] == TRUE)
        at = _fill_texts(data, at + 20, row)


def _account(identities: Identities, is_shown: bool, text: str) -> msgspec.Raw:
    name = identities.name(text)
    return msgspec.Raw(msgspec.msgpack.encode((digest(name), is_machine(name), name if is_shown else None)))


class LoginPacker:
    def __init__(self, settings: InputSettings) -> None:
        identities = Identities(settings)
        self._accounts = Codes(partial(_account, identities, True))
        self._strangers = Codes(partial(_account, identities, settings.keep_unknown_names))
        self._places = None
        if settings.geoip:
            from tocsin.formats.places import Places

            self._places = Places(settings.geoip)

    def pack(self, logins: Sequence[Any]) -> Batch:
        if self._places:
            logins = list(map(self._places.complete, logins))
        outcomes, countries, accounts, strangers = CODES["outcome"], CODES["country"], self._accounts, self._strangers
        values = [
            (
                one.time, outcomes[one.outcome], one.line, one.asn, one.latitude, one.longitude, one.unknown_user,
                one.proxy, one.passwordless, one.ip, (strangers if one.unknown_user else accounts)[one.user],
                one.session, one.device, one.user_agent, countries[one.country], one.keystrokes,
            )
            for one in logins
        ]  # fmt: skip
        return pack_rows(logins, values, LOGIN, _fill)

    def check(self, login: Any) -> None:
        require_codes(login, ("outcome", "ip"))
        require_subject(login)
