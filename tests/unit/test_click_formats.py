import json
from random import Random

import msgspec
import pytest

from tests.traffic import events_of, parsed, read
from tests.visitors import click
from tocsin.events import to_native
from tocsin.events.clicks import ASSET, ATTEMPT, PLAY, REFUSED, SENSITIVE

WHEN = "[31/Jan/2026:13:00:05 +0100]"
EVENT = {"type": "click", "time": "2026-01-31T12:00:05Z", "action": "/cart", "ip": "192.0.2.7"}
PROXIES = {"clicks": {"trusted_proxies": ["10.0.0.0/8"]}}
NGINX = {"time_local": WHEN[1:-1], "remote_addr": "192.0.2.7", "request": "GET /cart?k=1 HTTP/2.0", "status": "200"}
TRACK = {"type": "track", "event": "Song Played", "userId": 7, "timestamp": "2026-01-31T12:00:05Z"}


def line(head="192.0.2.7 - -", request="GET /cart?k=1 HTTP/1.1", tail=' "-" "Firefox"', status=200):
    return f'{head} {WHEN} "{request}" {status} 512{tail}'


def snowplow(**columns):
    places = {"event": 5, "user": 12, "ip": 13, "cookie": 15, "path": 35, "category": 53, "action": 54, "name": 126}
    cells = ["shop", "web", "", "2026-01-31 12:00:05.000", "", "", "c6ef3124-b53a-4b13-a233-0088f79dcbcb", *[""] * 124]
    for name, value in ({"event": "page_view", "ip": "192.0.2.7", "path": "/cart"} | columns).items():
        cells[places[name]] = value
    return "\t".join(cells)


def cause(record):
    (skip,) = read([record]).skips
    return ("rejected: " if skip.rejected else "ignored: ") + str(skip.cause)


@pytest.mark.parametrize(
    ("record", "more"),
    [
        (line(tail=""), {}),
        (line("192.0.2.7 ident frank", tail=""), {"user": "frank"}),
        (line('192.0.2.7 - ""'), {"user_agent": "Firefox"}),
        (line("shop.example:443 192.0.2.7 - Kim Lee"), {"user": "kim lee", "user_agent": "Firefox"}),
        (line("10.9.9.9:80 192.0.2.7 - -", tail=' "-" "a \\"b\\"" 0.003\r'), {"user_agent": 'a \\"b\\"'}),
        (line(request="GET https://kim:pw@shop.example/cart/#x HTTP/1.1", tail=""), {}),
        (json.dumps(NGINX | {"remote_user": "-", "http_user_agent": "Firefox"}), {"user_agent": "Firefox"}),
        (json.dumps({"time": EVENT["time"], "remoteIP": "192.0.2.7", "request": "/cart", "status": 200}), {}),
        (json.dumps({"message": line(tail="")}), {}),
    ],
)
def test_access_log_in_each_layout(record, more):
    assert parsed([record] * 2) == [EVENT | {"status": 200} | more] * 2


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("10.0.0.1", "6.6.6.6, 192.0.2.7, 10.0.0.2", "192.0.2.7"),
        ("192.0.2.7", "6.6.6.6", "192.0.2.7"),
        ("10.0.0.1", "[2001:db8::1]:443", "2001:db8::1"),
        ("10.0.0.1", "6.6.6.6, unknown", "10.0.0.1"),
        ("10.0.0.1", "-", "10.0.0.1"),
    ],
)
def test_forwarded_address_is_believed_only_from_the_right_and_through_trusted_proxies(peer, forwarded, client):
    records = [
        line(f"{peer} - -", tail=f' "-" "-" "{forwarded}"'),
        line(f"{forwarded}, {peer} - -"),
        json.dumps(NGINX | {"remote_addr": peer, "http_x_forwarded_for": forwarded}),
    ]
    assert [event["ip"] for event in parsed(records, **PROXIES)] == [client] * 3
    assert [event["ip"] for event in parsed(records)] == [peer] * 3


def test_name_that_imitates_a_line_changes_nothing_else():
    name = f'6.6.6.6 - x {WHEN} \\"GET /other HTTP/1.1\\" 200 1'
    (event,) = parsed([line(f"192.0.2.7 - {name}", status=401)])
    assert (event["ip"], event["action"], event["status"]) == ("192.0.2.7", "/cart", 401)


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (line(request="GET /app.JS?v=2 HTTP/1.1"), "ignored: a static asset"),
        (line(request=""), "ignored: a connection that made no valid request"),
        (snowplow().replace("2026-01-31", "31.01.2026"), "rejected: 31.01.2026 12:00:05.000 is no valid time"),
        (line(request="-"), "ignored: a connection that made no valid request"),
        ("2026/01/31 12:00:05 [error] 31#31: *46 open() failed", "ignored: a line of the server's error log"),
        (line("monitor.example - -"), "rejected: the client is a host name"),
        (line().replace("31/Jan", "31/Feb"), "rejected: 31/Feb/2026:13:00 +0100 is no valid time"),
        (json.dumps(TRACK | {"type": "identify"}), "ignored: Segment's"),
        (json.dumps(TRACK | {"timestamp": "2016"}), "rejected: timestamp is 2016"),
        (json.dumps(TRACK | {"event": ""}), "rejected: event is missing"),
        (snowplow(event="page_ping"), "ignored: Snowplow's page_ping"),
        (snowplow()[:-20], "rejected: the row has 111 columns"),
        (click(action=" "), "rejected: action is missing"),
        (click(user=None), "rejected: user and ip are both missing"),
    ],
)
def test_record_that_gives_no_click_says_why(record, words):
    assert cause(record).startswith(words)


@pytest.mark.parametrize(
    ("action", "template"),
    [
        ("/users/42/orders/7.json?token=x", "/users/{id}/orders/{id}.json"),
        ("/reset/c6ef3124-b53a-4b13-a233-0088f79dcbcb/", "/reset/{id}"),
        ("/t/4uLU6hMCjMI75M1A2tKUQC;jsessionid=A1", "/t/{id}"),
        ("/s/XyZAbQRstUVwx", "/s/{id}"),
        ("/u/kim%40example.org/inbox", "/u/{id}/inbox"),
        ("/blog/2026-01-31/how-to-reset-a-password", "/blog/{id}/{id}"),
        ("/u/kim/posts", "/u/{name}/posts"),
        ("POST /api/v2/oauth2/getUserInfo?id=1", "POST /api/v2/oauth2/getUserInfo"),
        ("https://example.org?q=1", "example.org"),
        ("h19891", "h19891"),
        ("Paid\x1b[2J", "Paid\\x1b[2J"),
        ("Ready to pay?", "Ready to pay?"),
    ],
)
def test_action_becomes_a_template(action, template):
    events = parsed([click(action=action), click(action=template)], clicks={"templates": ["/u/{name}/posts"]})
    assert [event["action"] for event in events] == [template] * 2


@pytest.mark.parametrize(
    ("record", "marks"),
    [
        (click(action="Email Changed"), SENSITIVE),
        (click(action="/settings/changePassword"), SENSITIVE),
        (click(action="/email/inbox"), 0),
        (click(action="/playlist/7"), 0),
        (click(action="Song Played"), PLAY),
        (click(action="/stream/7"), PLAY),
        (click(action="/notifications/stream"), 0),
        (click(action="Login Failed"), ATTEMPT | REFUSED),
        (click(action="/login/password"), ATTEMPT),
        (click(action="/logo.png"), ASSET),
        (line(request="GET /wp-login.php HTTP/1.1"), 0),
        (line(request="POST /wp-login.php HTTP/1.1"), ATTEMPT),
        (line(request="POST /signin HTTP/1.1", status=403), ATTEMPT | REFUSED),
        (line(status=401), 0),
    ],
)
def test_kind_of_an_action(record, marks):
    assert events_of(read([record]))["marks"].tolist() == [marks]


def test_segment_batch_lends_its_context_and_time_to_its_calls():
    page = {"type": "page", "anonymousId": "a-1", "properties": {"url": "https://shop.example/cart?k=1"}}
    calls = [TRACK | {"context": {"ip": "192.0.2.8"}, "properties": {"url": 5}}, TRACK | {"type": "alias"}, page]
    batch = {"sentAt": EVENT["time"], "batch": calls, "context": {"ip": "192.0.2.7"}}
    played = EVENT | {"action": "Song Played", "user": "7", "ip": "192.0.2.8"}
    assert parsed([json.dumps(batch)]) == [played, EVENT | {"user": "a-1"}]


def test_snowplow_names_each_kind_of_event():
    records = [
        snowplow(user="Kim", cookie="c1"),
        snowplow(event="struct", category="video", action="play", cookie="c1", ip="192.0.x.x"),
        snowplow(event="unstruct", name="link_click"),
        json.dumps({"collector_tstamp": EVENT["time"], "event": "page_view", "page_urlpath": "/", "user_id": 5}),
    ]
    found = [(one["time"], one["action"], one.get("user"), one.get("ip")) for one in parsed(records)]
    expected = [("/cart", "kim", "192.0.2.7"), ("video play", "c1", None), ("link_click", None, "192.0.2.7")]
    assert found == [(EVENT["time"], *rest) for rest in (*expected, ("/", "5", None))]


def test_native_csv():
    assert parsed(["time;action;ip", "2026-01-31T12:00:05Z;/cart?k=1;192.0.2.7"]) == [EVENT]


def test_damaged_records_read_the_same_alone_and_after_a_sound_one():
    sound = [line(), json.dumps(NGINX), json.dumps(TRACK), snowplow(), click(status=200, session=1).decode()]
    rng, others = Random(0), [json.dumps(NGINX | {"remote_user": "kim"}), *sound]

    def outcome(reading, position):
        events = [to_native(batch[batch.events["offset"] == position]) for batch in reading.batches.values()]
        skips = [skip.rejected for skip in reading.skips if skip.position == position]
        return [one for own in msgspec.to_builtins(events) for one in own], skips

    for record in sound:
        cuts = [(at, rng.choice(["", '"', " ", "-", "x", "\\"])) for at in rng.sample(range(len(record)), 40)]
        for damaged in [*others, *(record[:at] + put + record[at + 1 :] for at, put in cuts)]:
            assert outcome(read([record, damaged]), 1) == outcome(read([damaged]), 0), damaged
