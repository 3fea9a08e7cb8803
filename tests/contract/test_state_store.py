"""The state store, on each server that it supports."""

import pytest

from tests.servers.redis import RedisServer
from tocsin.adapters.headers import KEPT_PER_SLOT, HeaderLog
from tocsin.adapters.redis import NotOwner, StateStore, Stored
from tocsin.config import Settings
from tocsin.detectors.contract import Changes
from tocsin.errors import Unavailable
from tocsin.formats.tables import Header


@pytest.fixture(params=["redis-server", "valkey-server"])
def server(request, start_server):
    server = start_server(RedisServer, request.param)
    yield server
    server.kill()


@pytest.fixture
def store(server):
    store = StateStore(Settings(redis={"url": server.url}))
    store.require_sound({"view": 3})
    yield store
    store.close()


@pytest.fixture
def lease(store):
    lease = store.claim("view", 0)
    store.commit(lease, None, 5, b"marks", Changes([], [b"a"], [b"first"]))
    return lease


def test_large_commit_removes_then_writes(store, lease):
    keys = [b"%d" % number for number in range(20_001)]
    store.commit(lease, 5, 6, b"\0", Changes([b"a", keys[0]], keys, keys))
    assert sorted(store.load(lease).states) == sorted(keys)
    store.commit(lease, 6, 7, b"", Changes(keys[1:], [], []))
    assert store.load(lease) == Stored(7, b"", [b"0"])


def test_replaced_owner_writes_nothing(store, lease):
    successor = store.claim("view", 0)
    with pytest.raises(Unavailable):
        store.commit(lease, 5, 9, b"late", Changes([b"a"], [b"b"], [b"late"]))
    with pytest.raises(NotOwner):
        store.load(lease)
    assert store.load(successor) == Stored(5, b"marks", [b"first"])


@pytest.mark.parametrize("previous", [None, 4, 6])
def test_commit_from_another_offset_writes_nothing(store, lease, previous):
    with pytest.raises(Unavailable):
        store.commit(lease, previous, 9, b"other", Changes([b"a"], [], []))
    assert store.load(lease) == Stored(5, b"marks", [b"first"])


def test_full_server_applies_no_part_of_a_commit(server, store, lease):
    server.client.config_set("maxmemory", 1)
    with pytest.raises(Unavailable, match="maxmemory"):
        store.commit(lease, 5, 9, b"other", Changes([b"a"], [b"b"], [b"new"]))
    assert store.load(lease) == Stored(5, b"marks", [b"first"])


def test_flushed_script_is_loaded_again(server, store, lease):
    server.client.script_flush()
    store.commit(lease, 5, 6, b"marks", Changes([], [], []))
    assert store.load(lease).offset == 6


def test_keys_of_a_partition_share_a_hash_tag(server, lease):
    assert sorted(server.client.keys("*{*")) == [b"tocsin:{view:0}:entities", b"tocsin:{view:0}:head"]


def test_rows_read_again_get_the_header_of_their_time(store):
    log = HeaderLog(store, "topic")
    headers = [Header("", "\t", (f"column{number}",)) for number in range(20)]
    for number, header in enumerate(headers):
        log.add(0, [(100 * number, header)])
    assert log.known({0: 1850})[-1] == headers[18]
    assert log.known({1: 0}) == headers[-KEPT_PER_SLOT:]
