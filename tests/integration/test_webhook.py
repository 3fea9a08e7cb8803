import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.servers.processes import wait_for
from tests.traffic import office


class Receiver(ThreadingHTTPServer):
    """Answers with each of `replies` in turn, then with 200. None is no answer at all."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook/s3cret"
        self.replies, self.requests, self.closing = [], [], threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((time.monotonic(), self.headers["Idempotency-Key"], body))
        status = self.server.replies.pop(0) if self.server.replies else 200
        if status is None:
            self.server.closing.wait()
            return
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "3")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


def test_high_incident_pages_once_despite_a_failing_receiver(deployment, receiver):
    receiver.replies = [429, 500]
    deployment.configure(webhook={"url": receiver.url})
    deployment.publish(office())
    service = deployment.start("all")
    wait_for(lambda: service.metric("tocsin_deliveries_total", outcome="delivered"), "the delivery")
    deployment.wait_stored()
    wait_for(lambda: service.metric("tocsin_outbox_pending") == 0, "an empty outbox")

    times, keys, bodies = zip(*receiver.requests, strict=True)
    assert len(times) == 3
    assert times[1] - times[0] >= 3
    assert set(keys) == {bodies[0]["id"]}
    assert (bodies[2]["incident"]["severity"], bodies[2]["finding"]["rule"]) == ("high", "flood")
    assert "s3cret" not in service.log_path.read_text()


def test_notification_survives_a_kill_in_mid_send(deployment, receiver):
    receiver.replies = [None]
    deployment.configure(webhook={"url": receiver.url, "timeout_seconds": 4})
    deployment.publish(office())
    service = deployment.start("all")
    wait_for(lambda: receiver.requests, "the first try")
    service.kill()
    notifier = deployment.start("notifier")
    wait_for(lambda: notifier.metric("tocsin_deliveries_total", outcome="delivered"), "the second try")
    assert receiver.requests[0][1:] == receiver.requests[1][1:]
