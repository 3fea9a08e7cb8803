"""Packing decoded clicks into rows, through one buffer that also serves as the texts."""

import re
from collections.abc import Sequence
from typing import Any

from tocsin.config import InputSettings
from tocsin.events import CLICK, Batch, Bytes, Row, Rows
from tocsin.events.clicks import ATTEMPT, CRAWLER, REFUSED
from tocsin.events.rows import ABSENT, MAX_TEXT
from tocsin.formats.actions import Actions
from tocsin.formats.codes import LARGEST_EPOCH, Codes
from tocsin.formats.identities import Identities, digest
from tocsin.formats.outcomes import Rejected
from tocsin.formats.packing import require_codes, require_subject
from tocsin.formats.subjects import hash_text, pack_rows
from tocsin.methods.compiled import compiled, uncounted
from tocsin.methods.msgpack import TRUE, big_endian, enter_array, read_ipv4, read_number, read_text

_NO_ACTION = "action is missing, but every click needs one"


@compiled
def _settle_attempt(row: Row, is_fetch: bool) -> None:
    """A 401 that names nobody is a mere challenge, or an expired token."""
    if row.status == 401 and row.user[0] != 0:
        row.marks |= ATTEMPT | REFUSED
    elif row.marks & ATTEMPT and is_fetch:
        row.marks &= ~(ATTEMPT | REFUSED)
    elif row.marks & ATTEMPT and 400 <= row.status < 500 and row.status != 404:
        row.marks |= REFUSED


@uncounted
def _fill(data: Bytes, rows: Rows, lefts: Rows) -> None:
    at = enter_array(data, 0)
    for click in range(len(rows)):
        row, left = rows[click], lefts[click]
        row.time, at = read_number(data, enter_array(data, at))
        status, at = read_number(data, at)
        row.status = status if status > 0 else 0
        start, at = read_text(data, at)
        row.ip[1] = read_ipv4(data, start, at)
        left.time, left.ip = not 0 <= row.time < LARGEST_EPOCH, row.ip[1] == 0 and start != at
        # Two flags, then the action's 9 bytes and the user's 16, each after a header of 2.
        row.action, row.item = big_endian(data, at + 4, 4), big_endian(data, at + 9, 4)
        row.marks = data[at + 8] | CRAWLER * (data[at + 1] == TRUE)
        row.user[0], row.user[1] = big_endian(data, at + 15, 8), big_endian(data, at + 23, 8)
        _settle_attempt(row, data[at] == TRUE)
        row.text_start = at + 31
        row.session, at = hash_text(data, read_text(data, read_text(data, at + 31)[1])[1], False)
        at = read_text(data, at)[1]
        row.text_size = at - row.text_start


class ClickPacker:
    def __init__(self, settings: InputSettings) -> None:
        identities, actions = Identities(settings), Actions(settings.clicks)
        crawler = re.compile("|".join(re.escape(word.lower()) for word in settings.clicks.crawlers) or "(?!)")

        def account(text: str) -> tuple[bytes, str | None]:
            return digest(name := identities.name(text)), name

        def action(text: str) -> tuple[bytes, str]:
            if text in ABSENT:
                raise ValueError(_NO_ACTION)
            return actions.encode(text)

        self._accounts, self._actions = Codes(account), Codes(action, 128)
        self._crawlers = Codes(lambda agent: bool(crawler.search(agent.lower())), MAX_TEXT)

    def pack(self, clicks: Sequence[Any]) -> Batch:
        accounts, actions, crawlers = self._accounts, self._actions, self._crawlers
        values = [
            (
                one.time, one.status, one.ip, one.method == "GET", crawlers[one.user_agent],
                (action := actions[one.action])[0], (account := accounts[one.user])[0],
                account[1], action[1], one.session, one.user_agent,
            )
            for one in clicks
        ]  # fmt: skip
        return pack_rows(clicks, values, CLICK, _fill)

    def check(self, click: Any) -> None:
        require_codes(click, ("ip",))
        require_subject(click)
        if click.action.strip() in ABSENT:
            raise Rejected(_NO_ACTION)
