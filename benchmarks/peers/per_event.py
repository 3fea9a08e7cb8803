"""Tocsin's network features and rules at their defaults, an event at a time, on state that JSON can hold.

It leaves out, to the peers' advantage, the rules `beacon`, `exfiltration` and `one_way_sensor`, and other
formats, validation, origins, cited flows, explanations and a cap on entities.
"""

import json
import os
from collections.abc import Sequence
from functools import lru_cache
from ipaddress import ip_address
from math import nan
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.floor import Conn

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

State = dict[str, Any]
Finding = dict[str, Any]

_BUNDLE = Path(__file__).parents[2] / "models/flow"
_MANIFEST = json.loads((_BUNDLE / "manifest.json").read_text())
_ESTABLISHED = {"S1", "SF", "S2", "S3", "RSTO", "RSTR"}
EXTRA_FEATURES = "is_repeat", "one_sided"
_ONE_WAY_PORTS = {162, 514, 2055, 4739, 4789, 6081, 6343, 8125, 9995, 9996, 12201}
_options = onnxruntime.SessionOptions()
_options.intra_op_num_threads = _options.inter_op_num_threads = 1
_session = onnxruntime.InferenceSession(_BUNDLE / "model.onnx", _options)


def score(rows: Sequence[Sequence[float]]) -> list[float]:
    if not rows:
        return []
    scores: list[float] = _session.run(["probabilities"], {"features": np.array(rows, np.float32)[:, :-2]})[0][
        :, 1
    ].tolist()
    return scores


@lru_cache(maxsize=100_000)
def _is_inside(address: str) -> bool:
    return ip_address(address).is_private


@lru_cache(maxsize=100_000)
def _is_group(address: str) -> bool:
    return address.startswith("ff") if ":" in address else int(address.partition(".")[0]) >= 224


def _hides_replies(flow: Conn) -> bool:
    if flow.resp_pkts != 0 or flow.proto != "tcp" or not flow.orig_bytes:
        return False
    packets = flow.orig_pkts or 0
    return flow.orig_bytes <= 9000 * packets and (packets > 10 or (packets >= 3 and flow.orig_bytes > 100 * packets))


def _outcome(flow: Conn, blind: bool = False) -> tuple[bool, bool, bool]:
    """Whether it is an attempt, failed, and went unanswered."""
    refused = flow.conn_state in ("S0", "REJ")
    unanswered = (refused or flow.resp_pkts == 0) and not _hides_replies(flow)
    if flow.proto == "tcp":
        cut_short = flow.conn_state in ("SH", "RSTOS0") and (flow.orig_pkts or 0) <= 3 and not blind
        return True, (refused and unanswered) or cut_short, unanswered
    ping = flow.proto == "icmp" and flow.orig_p in (8, 128)
    return ping, ping and unanswered and not blind, unanswered


def _is_conversation(flow: Conn) -> bool:
    return flow.conn_state in _ESTABLISHED and flow.orig_pkts != 0


def _sight(sightings: dict[str, int], key: str, at: int, size: int) -> None:
    if sightings.pop(key, None) is None and len(sightings) == size:
        del sightings[max(sightings, key=lambda other: abs(sightings[other] - at))]
    sightings[key] = at


def _observe_peer(peers: dict[str, list[int]], key: str, at: int, src_port: int, failed: bool) -> tuple[int, int, bool]:
    peer = peers.get(key)
    if peer is None or abs(peer[0] - at) > 900:
        if not failed:
            return 0, 0, False
        if peer is None and len(peers) == 6:
            apart = {other: abs(peers[other][0] - at) for other in peers}
            del peers[min(peers, key=lambda other: (peers[other][1] * (apart[other] <= 900), -apart[other]))]
        peer = peers[key] = [at, 0, 0, -1]
    if not (repeat := failed and 0 < src_port == peer[3] and abs(peer[0] - at) <= 130):
        peer[:] = max(peer[0], at), min(peer[1] + 1, 32), (peer[2] << 1 | failed) & 0x3FF, src_port
    return min(peer[1], 10), peer[2].bit_count(), repeat


def observe_source(state: State, flow: Conn) -> list[float]:
    if not state:
        state.update(attempts=0, failures=0, targets={}, peers={}, one_sided=0)
    if (one_sided := _hides_replies(flow) or (flow.orig_pkts == 0 and bool(flow.resp_pkts))) or _is_conversation(flow):
        state["one_sided"] = (state["one_sided"] << 1 | one_sided) & 0xFFFF
    attempt, failed, unanswered = _outcome(flow, blind=state["one_sided"].bit_count() >= 12)
    at, host, port = int(flow.ts), f"{flow.resp_h} ", f" {0 if flow.proto == 'icmp' else flow.resp_p}"
    if attempt:
        state["attempts"] = min(state["attempts"] + 1, 32)
        state["failures"] = (state["failures"] << 1 | failed) & 0xFFFFFFFF
    if failed:
        _sight(state["targets"], host + port, at, 32)
    near = same_host = same_port = 0
    for key, seen in state["targets"].items():
        if -900 <= seen - at <= 900:
            near += 1
            same_host += key.startswith(host)
            same_port += key.endswith(port)
    is_tcp = flow.proto == "tcp"
    return [
        is_tcp,
        flow.proto == "udp",
        failed,
        unanswered,
        nan if flow.duration is None else flow.duration,
        nan if flow.orig_pkts is None else flow.orig_pkts,
        nan if flow.resp_pkts is None else flow.resp_pkts,
        state["failures"].bit_count() / (state["attempts"] or 1),
        near,
        same_host,
        same_port,
        *(_observe_peer(state["peers"], host + port, at, flow.orig_p, failed) if is_tcp else (0, 0, 0)),
        state["one_sided"].bit_count(),
    ]


def _raise(state: State, rule: str, key: str, flow: Conn, cooldown: int = 3600) -> list[Finding]:
    alarms, at = state.setdefault(rule, {}), int(flow.ts)
    if key in alarms and abs(alarms[key] - at) < cooldown:
        return []
    if len(alarms) == 4 and all(abs(seen - at) < cooldown for seen in alarms.values()):
        return []
    _sight(alarms, key, at, 4)
    return [{"rule": rule, "time": flow.ts, "ip": flow.orig_h, "target_ip": flow.resp_h}]


def _threshold(state: State, flow_score: float, clean: bool) -> float:
    if "threshold" in state:
        return float(state["threshold"])
    if clean:
        state["warm_up"] = state.get("warm_up", 0) + 1
        if flow_score >= 0.5:
            state["highest"] = sorted([*state.get("highest", ()), flow_score])[-11:]
        if state["warm_up"] == 200:
            highest = state.pop("highest", ())
            state["threshold"] = max(highest[0] + 0.01 if len(highest) == 11 else 0, _MANIFEST["least_threshold"])
    return float(_MANIFEST["threshold"])


def decide_source(state: State, flow: Conn, row: Sequence[float], flow_score: float) -> list[Finding]:
    _, _, failed, _, _, _, _, failed_share, targets, _, _, attempts, failures, repeat, one_sided = row
    tripped = []
    if failed and targets >= 20 and failed_share >= 0.25:
        tripped.append(("port_scan", ""))
    if failed and attempts >= 10 and failures >= 9:
        tripped.append(("failed_retries", f"{flow.resp_h} {flow.resp_p}"))
    suspicious = flow_score >= _threshold(state, flow_score, not tripped) and one_sided < 12 and not repeat
    if not repeat:
        state["suspicious"] = (state.get("suspicious", 0) << 1 | suspicious) & 0xFFFFFFFF
    if suspicious and state["suspicious"].bit_count() >= (4 if _is_inside(flow.orig_h) else 32):
        tripped.append(("flow_model", ""))
    return [
        one
        for rule, key in tripped
        for one in _raise(state, rule, key, flow, 3600 if _is_inside(flow.orig_h) else 86400)
    ]


def _vote(majority: list[Any], key: Any) -> int:
    if not majority[1]:
        majority[0] = key
    if majority[0] != key:
        majority[1] -= 1
        return 0
    majority[1] = lead = min(majority[1] + 1, 64)
    return int(lead)


def _tally(buckets: dict[str, list[int]], at: int, marked: bool) -> tuple[int, int]:
    period = at // 15
    if (bucket := buckets.get(str(period))) is None:
        if len(buckets) == 6:
            del buckets[next(iter(buckets))]
        bucket = buckets[str(period)] = [period, 0, 0]
    bucket[1] += 1
    bucket[2] += marked
    flows = unanswered = 0
    for other, total, total_marked in buckets.values():
        if 0 <= period - other < 4:
            flows, unanswered = flows + total, unanswered + total_marked
    return flows, unanswered


def detect_target(state: State, flow: Conn) -> list[Finding]:
    if not state:
        state.update(sources={}, ports={}, traffic={}, port=[0, 0], source=["", 0])
    _, failed, flooding = _outcome(flow)
    at, findings = int(flow.ts), []
    if failed:
        _sight(state["sources"], flow.orig_h, at, 16)
        _sight(state["ports"], str(flow.resp_p), at, 16)
        counts = (sum(-3600 <= seen - at <= 3600 for seen in state[name].values()) for name in ("sources", "ports"))
        if all(count >= 10 for count in counts):
            findings += _raise(state, "probed_host", "", flow)
    one_way = flow.proto == "udp" and (flow.resp_p in _ONE_WAY_PORTS or flow.resp_h.endswith(".255"))
    if not (one_way or _is_group(flow.resp_h)):
        if flooding and flow.proto == "tcp":
            flooding = _vote(state["port"], flow.resp_p) >= 8
        if flooding:
            _vote(state["source"], flow.orig_h)
        flows, unanswered = _tally(state["traffic"], at, flooding)
        if flooding and unanswered >= 500 and 2 * unanswered >= flows:
            findings += _raise(state, "flood", "", flow)
    return findings
