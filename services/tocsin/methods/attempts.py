"""Counting an attempt once, however many lines it writes.

sshd and PAM report one wrong password in up to four ways, but never twice in the same way. So a connection has
made as many attempts as it has lines of its commonest kind, in whatever order they arrive.
"""

import numpy as np
from numpy.typing import NDArray

from tocsin.events import Row, Rows
from tocsin.methods.compiled import compiled
from tocsin.methods.hashing import short_hash
from tocsin.methods.windows import distance

# The kinds of line. A row's `line` is its kind plus the client's port, if the line gives that.
INVALID, PAM, FAILED, INTERACTIVE, EXCEEDED, CLOSED = (kind << 16 for kind in range(1, 7))
_KINDS = 6
# sshd drops a client that has not logged in after two minutes, unless told otherwise.
CONNECTION_SECONDS = 600

CONNECTION = np.dtype([("at", "<u4"), ("key", "<u4"), ("port", "<u2"), ("lines", "u1", (_KINDS,))])
CONNECTIONS = np.dtype((CONNECTION, (8,)))


@compiled
def _key(login: Row) -> int:
    """The session is the host and the process. A line with no header has only its address."""
    return int(np.int64(login.session)) if login.session else short_hash(login.ip[0], login.ip[1])


@compiled
def is_echo(connections: Rows, login: Row) -> bool:
    """Note a line, and tell whether its attempt has been counted."""
    if not login.line:
        return False
    key, at, port, kind = _key(login), int(login.time), login.line & 0xFFFF, (login.line >> 16) - 1
    own, nearest, stalest = -1, CONNECTION_SECONDS, 0
    for slot in range(len(connections)):
        one, apart = connections[slot], distance(connections[slot], at)
        if one.key == key and (one.port == port or not one.port or not port) and apart <= nearest:
            own, nearest = slot, apart
        if apart > distance(connections[stalest], at):
            stalest = slot
    connection = connections[stalest if own < 0 else own]
    if own < 0:
        connection.key, connection.port = key, 0
        connection.lines[:] = 0
    connection.at, connection.port = at, max(connection.port, port)
    echo = connection.lines[kind] < connection.lines.max()
    connection.lines[kind] = min(connection.lines[kind] + 1, 255)
    return bool(echo)


@compiled
def find_echoes(table: Rows, logins: Rows) -> NDArray[np.bool_]:
    """For a whole log in its own order. `table` is an array of `CONNECTIONS`."""
    echoes = np.zeros(len(logins), np.bool_)
    for event in range(len(logins)):
        echoes[event] = is_echo(table[_key(logins[event]) % len(table)], logins[event])
    return echoes
