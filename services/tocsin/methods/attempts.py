"""Counting an attempt once, however many lines it writes.

sshd and PAM report one wrong password in up to four ways, but never twice in the same way. So a connection has
made as many attempts as it has lines of its commonest kind, in whatever order they arrive.
"""

import numpy as np
from numpy.typing import NDArray

from tocsin.events import Row, Rows
from tocsin.methods.compiled import compiled
from tocsin.methods.hashing import short_hash
from tocsin.methods.windows import SIGHTING, distance

# The kinds of line. A row's `line` is its kind plus the client's port, if the line gives that.
INVALID, PAM, FAILED, INTERACTIVE, EXCEEDED, CLOSED = (kind << 16 for kind in range(1, 7))
_KINDS = 6
# PAM's line from today's sshd counts only where sshd's own lines, such as `Accepted`, are not logged. It may come
# from another process, and where a later module checks the password it precedes a success as well.
PAM_OF_SSHD, ACCEPTED = 7 << 16, 8 << 16
OWN_LINES_SECONDS = 30 * 86400
# sshd drops a client that has not logged in after two minutes, unless told otherwise.
CONNECTION_SECONDS = 600

_CONNECTION = np.dtype([("at", "<u4"), ("key", "<u4"), ("port", "<u2"), ("lines", "u1", (_KINDS,))])
LINES = np.dtype([("own", SIGHTING), ("connections", _CONNECTION, (8,))])


@compiled
def _key(login: Row) -> int:
    """The session is the host and the process. A line with no header has only its address."""
    return int(np.int64(login.session)) if login.session else short_hash(login.ip[0], login.ip[1])


@compiled
def _repeats(connections: Rows, login: Row, kind: int, joins_any: bool) -> bool:
    key, at, port = _key(login), int(login.time), login.line & 0xFFFF
    own, nearest, stalest = -1, CONNECTION_SECONDS, 0
    for slot in range(len(connections)):
        one, apart = connections[slot], distance(connections[slot], at)
        is_same = one.key == key and (one.port == port or not one.port or not port)
        if (is_same or joins_any) and apart <= nearest:
            own, nearest = slot, apart
        if apart > distance(connections[stalest], at):
            stalest = slot
    connection = connections[stalest if own < 0 else own]
    connection.key, connection.at, connection.port = key, at, max(connection.port * (own >= 0), port)
    echo = False
    for other in range(_KINDS):
        connection.lines[other] *= own >= 0
    for other in range(_KINDS):
        echo |= connection.lines[kind] < connection.lines[other]
    connection.lines[kind] = min(connection.lines[kind] + 1, 255)
    return bool(echo)


@compiled
def is_echo(lines: Row, connections: Rows, login: Row) -> bool:
    """Note a line, and tell whether its attempt has been counted."""
    kind = login.line >> 16 << 16
    if not kind:
        return False
    has_own_lines = distance(lines.own, int(login.time)) <= OWN_LINES_SECONDS
    if kind == PAM_OF_SSHD:
        return has_own_lines or _repeats(connections, login, (PAM >> 16) - 1, False)
    if kind != PAM:
        lines.own.key, lines.own.at = 1, int(login.time)
    return kind != ACCEPTED and _repeats(
        connections, login, (kind >> 16) - 1, kind == INTERACTIVE and not has_own_lines
    )


@compiled
def find_echoes(table: Rows, logins: Rows) -> NDArray[np.bool_]:
    """For a whole log in its own order. `table` is an array of `LINES`, of which an address or a process has one."""
    echoes = np.zeros(len(logins), np.bool_)
    for event in range(len(logins)):
        login = logins[event]
        home = short_hash(login.ip[0], login.ip[1]) if login.ip[0] | login.ip[1] else _key(login)
        echoes[event] = is_echo(table[0], table[home % len(table)].connections, login)
    return echoes
