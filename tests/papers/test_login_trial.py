"""The trial of Rani's paper, on real services: a hundred simulated users, and an email for each scenario."""

import json

from tests.servers.mail import MailServer
from tests.servers.processes import wait_for
from tests.traffic import T0, login
from tests.typists import typist
from tocsin.adapters.redis import StateStore

DAY = 86400


def trial():
    typists, records = [typist(user) for user in range(100)], []

    def visit(user, day, seconds=60, typed_by=None):
        at, who = day * DAY + user, {"user": f"user{user}", "ip": f"198.51.100.{user + 1}"}
        records.append(login(at, **who, **typists[user if typed_by is None else typed_by]()))
        records.append(login(at + seconds, "logout", **who))

    for day in range(15):
        for user in range(100):
            visit(user, day, 60 + (user + day) % 5)
    records += [login(15 * DAY + at, "failure", "user1", "203.0.113.9") for at in range(3)]
    visit(2, 15, typed_by=50)
    visit(3, 15, seconds=600)
    visit(4, 40)
    return sorted(records, key=lambda record: json.loads(record)["time"])


def test_each_scenario_sends_one_email_and_the_other_users_none(deployment, start_server):
    mail = start_server(MailServer)
    deployment.configure(email=mail.settings)
    deployment.publish(trial())
    service = deployment.start("all", options=["--preset", "banking"])
    deployment.wait_stored("logins")
    wait_for(lambda: service.metric("tocsin_deliveries_total", outcome="delivered") >= 4, "the emails")
    wait_for(lambda: service.metric("tocsin_outbox_pending") == 0, "an empty outbox")
    fields = [
        dict(line.split(": ", 1) for line in one.get_content().splitlines() if ": " in line) for one in mail.messages
    ]
    assert sorted((one["User"], one["Rule"].split()[0]) for one in fields) == [
        ("user1", "failed_logins"),
        ("user2", "typing_rhythm"),
        ("user3", "session_length"),
        ("user4", "login_cadence"),
    ]
    assert StateStore(deployment.settings).intruders(0, 10) == [("203.0.113.9", T0 + 15 * DAY + 2)]
    assert "s3cret" not in service.log_path.read_text()
