import numpy as np

from tocsin.detectors.entities import Entities


def locate(table, names, time=0):
    keys = np.array([(0, name) for name in names], np.uint64)
    return table.locate(keys, np.full(len(keys), time, float))


def test_each_name_keeps_its_slot():
    located = locate(Entities(64, 1), [5, 6, 5, 7, 6])
    assert located.slots.tolist() == [0, 1, 0, 2, 1]
    assert located.fresh.tolist() == [True, True, False, True, False]


def test_flood_of_one_off_names_evicts_no_established_entity():
    table, regulars = Entities(1024, 1), range(200)
    locate(table, [*regulars] * 3)
    assert locate(table, range(1000, 101_000), time=9999).evicted == 200 + 100_000 - 1024
    assert not locate(table, regulars).fresh.any()


def test_newcomer_gets_in_when_every_entity_is_established():
    table = Entities(16, 1)
    for name in range(16):
        locate(table, [name] * 3, time=name)
    assert locate(table, [99, 99, 1, 0], time=20).fresh.tolist() == [True, False, False, True]


def test_forgotten_slots_are_used_again():
    table = Entities(64, 1)
    locate(table, [1, 2], time=0)
    locate(table, [3], time=100)
    table.forget(now=9e9, idle_seconds=50)
    assert sorted(locate(table, [4, 5, 3]).slots.tolist()) == [0, 1, 2]


def test_late_events_are_counted():
    table = Entities(64, 1)
    locate(table, [1], time=1000)
    assert [locate(table, [1], time).late for time in (800, 600)] == [0, 1]
