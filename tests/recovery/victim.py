"""Runs `tocsin`, and signals itself at one step of a commit protocol: `victim.py STEP SIGNAL run NAME`."""

import signal
import sys

from tocsin.adapters.headers import HeaderLog
from tocsin.adapters.kafka import Member, Writer
from tocsin.adapters.redis import StateStore
from tocsin.apps import router, worker
from tocsin.cli import main
from tocsin.incidents import store

step, signal_name = sys.argv.pop(1), sys.argv.pop(1)

# Small batches, so that some work is committed before the signal and some is left after it.
router.BATCH_RECORDS, router.WAVE_EVENTS, worker.BATCH_BLOCKS = 2000, 0, 4


def strike():
    # Sent to this thread. Sent to the process, a stop would let it run on until another thread took the signal.
    signal.raise_signal(getattr(signal, signal_name))


def at(owner, name, moment, nth=1, counts=lambda *arguments: True):
    original, seen = getattr(owner, name), 0

    def wrapped(*arguments):
        nonlocal seen
        if name == "write":
            arguments = arguments[0], list(arguments[1])
        due = counts(*arguments) and (seen := seen + 1) == nth
        if due and moment == "before":
            strike()
        if due and moment == "halfway":
            original(arguments[0], arguments[1][::2])
            strike()
        result = original(*arguments)
        if due and moment == "after":
            strike()
        return result

    setattr(owner, name, wrapped)


def to(topic):
    return lambda _, records: topic in records[0].topic


def changes_entities(_, lease, previous, offset, checkpoint, changes):
    return bool(changes.keys)


def moves_offsets(_, offsets):
    return any(offsets.values())


STEPS = {
    "after storing a header": (HeaderLog, "add", "after"),
    "before dead letters": (Writer, "write", "before", 2, to("dead-letters")),
    "after dead letters": (Writer, "write", "after", 2, to("dead-letters")),
    "halfway through a wave": (Writer, "write", "halfway", 3, to("keyed")),
    "after the blocks": (Writer, "write", "after", 3, to("keyed")),
    "after the claim": (StateStore, "claim", "after", 2),
    "before the findings": (Writer, "write", "before", 2, to("findings")),
    "after the findings": (Writer, "write", "after", 2, to("findings")),
    "after the first findings": (Writer, "write", "after", 1, to("findings")),
    "before the script": (StateStore, "commit", "before", 4, changes_entities),
    "after the script": (StateStore, "commit", "after", 4, changes_entities),
    "before the offset": (Member, "commit", "before", 3, moves_offsets),
    "after the offset": (Member, "commit", "after", 3, moves_offsets),
    "within the transaction": (store, "outbox_row", "after"),
    "after the transaction": (store.IncidentStore, "record", "after"),
}

if step == "losing a reply":
    commit, calls = StateStore.commit, []

    def commit_and_lose_the_reply(*arguments):
        commit(*arguments)
        if changes_entities(*arguments) and (calls.append(None) or len(calls) == 4):
            raise worker.Unavailable("the reply was lost")

    StateStore.commit = commit_and_lose_the_reply
elif step == "losing offsets":
    send, lost = Member.commit, []

    def lose_the_first(member, offsets):
        if offsets and not lost:
            lost.append(member._committed.update(offsets))
        else:
            send(member, offsets)

    Member.commit = lose_the_first
else:
    at(*STEPS[step])
main()
