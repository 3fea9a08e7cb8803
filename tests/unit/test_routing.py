"""From the router's queues to a worker's shard, without the servers between."""

import numpy as np

from tests.traffic import T0, batch_of, flow
from tocsin.config import Settings
from tocsin.detectors.network import SOURCE
from tocsin.engine import blocks, routing
from tocsin.engine.blocks import Progress
from tocsin.engine.checkpoints import GONE_SECONDS, Checkpoint
from tocsin.engine.merge import Queue, release
from tocsin.engine.shard import Shard
from tocsin.events import FLOW, Batch


def queue_of(times, published=None):
    events, queue = np.zeros(len(times), FLOW), Queue()
    events["time"], events["offset"] = times, range(len(times))
    queue.append(Batch(events), np.array(published or [0] * len(times), float))
    return queue


def test_release_stops_where_an_awaited_queue_runs_out():
    ahead, behind = queue_of(range(0, 200, 10)), queue_of([5, 15, 25, 35, 45, 45, 45])
    assert sorted(release([ahead, behind], [True, True]).events["time"]) == [
        0,
        5,
        10,
        15,
        20,
        25,
        30,
        35,
        40,
        45,
        45,
        45,
    ]
    assert (ahead.first_offset, len(behind), behind.progress) == (5, 0, 45)
    assert release([ahead, behind], [True, True]) is None
    assert release([ahead, behind], [True, False]).events["offset"].tolist() == list(range(5, 20))


def test_lone_outlier_neither_blocks_its_queue_nor_moves_its_progress():
    stray = queue_of([1, 2, 3, 9e9, 5, 6, 7, 8, 9e9])
    assert len(release([stray, queue_of(range(20))], [False, True])) == 29
    assert stray.progress < 10


def test_older_log_after_a_newer_one_is_interleaved_too():
    times = [1e9 + n for n in range(30)] + list(range(0, 60000, 200))
    queues = [queue_of(times[start::3], list(range(start, len(times), 3))) for start in range(3)]
    released = release(queues, [False] * 3).events["time"]
    assert np.abs(released - times).max() <= 1400


def shard(idle_seconds=100):
    return Shard(
        SOURCE,
        SOURCE.detector(Settings(state={"idle_seconds": idle_seconds}), 64),
        None,
        Checkpoint.load(None, ""),
    )


def blocks_of(events, source=0, now=0):
    events["source"] = source
    waves = routing.waves(Batch(events), {SOURCE: 1}, [Progress(source, "raw", source, T0)], now)
    return [blocks.decode(routed.record, SOURCE, 1) for (routed,) in waves]


def tick(source, time, now=0):
    (routed,) = routing.ticks({SOURCE: 1}, [Progress(source, "raw", source, time)], now)
    return blocks.decode(routed.record, SOURCE, 1)


def test_blocks_stay_small_and_keep_order():
    events = batch_of([flow()] * 10_000).events
    parts = blocks_of(events)
    assert [len(part.events) <= routing.MAX_EVENT_BYTES for part in parts] == [True] * 3
    assert b"".join(part.events for part in parts) == events.tobytes()


def test_replayed_failure_is_counted_once():
    events, one = batch_of([flow(n, port=22, state="S0") for n in range(9)]).events, shard()
    applied = one.apply(blocks_of(events[:6]) + blocks_of(events[3:]))
    assert (applied.events, applied.repeats, applied.findings) == (9, 3, [])
    assert [finding.rule for finding in one.apply(blocks_of(events[:1], source=1)).findings] == ["failed_retries"]


def test_events_of_one_record_are_told_apart_by_index():
    events = batch_of([b"[%b,%b,%b]" % (flow(), flow(), flow())]).events
    assert shard().apply(blocks_of(events[:2]) + blocks_of(events)).events == 3


def test_backlog_in_one_source_times_nothing_out():
    one = shard()
    one.apply([*blocks_of(batch_of([flow(), flow(600, src="10.0.0.9")]).events), tick(1, T0 + 9000)])
    assert len(one.detector) == 2
    assert one.apply([tick(0, T0 + 500)]).watermark == T0 + 500
    assert len(one.detector) == 1


def test_source_that_is_gone_holds_nothing_back():
    assert shard().apply([tick(0, T0), tick(1, T0 + 9000, now=GONE_SECONDS + 1)]).watermark == T0 + 9000
