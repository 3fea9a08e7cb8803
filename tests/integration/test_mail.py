import pytest

from tests.servers.mail import MailServer
from tests.traffic import alerts, login
from tocsin.adapters.channels import DeliveryFailed
from tocsin.adapters.mail import Email
from tocsin.config import EmailSettings
from tocsin.incidents.grouping import group
from tocsin.incidents.outbox import Notification, outbox_row


def send(server, user="kim", **changes):
    (finding,) = alerts([login(at, "failure", user) for at in range(3)])
    row = outbox_row("email", group(finding, [], None)[0], finding)
    Email(EmailSettings(**server.settings | changes)).send(Notification(row["id"], row["body"], 0))


@pytest.mark.parametrize("security", ["starttls", "tls", "none"])
def test_mail_explains_its_finding(start_server, security):
    send(server := start_server(MailServer, security))
    (message,) = server.messages
    assert message["Subject"] == "[Tocsin low] kim failed to log in 3 times within 10 minutes, last from 198.51.100.7."
    assert "failures in a row within 10 minutes: 3 (usual: 0 to 2)" in message.get_content()


@pytest.mark.parametrize("name", ["jörg\r\nBcc: x@example.org", "=?utf-8?q?a=0d=0abcc:_x@example.org?="])
def test_user_name_stays_text(start_server, name):
    send(server := start_server(MailServer, "none"), name)
    (message,) = server.messages
    assert "bcc" in message["Subject"]
    assert "\n" not in message["Subject"]
    assert message["Bcc"] is None


@pytest.mark.parametrize(
    ("security", "changes", "cause"),
    [
        ("starttls", {"password": "wrong"}, "SMTP 535"),
        ("starttls", {"ca_file": None}, "SSLCertVerificationError"),
        ("none", {"security": "starttls"}, "SMTPNotSupportedError"),
    ],
)
def test_nothing_is_sent_to_a_server_that_cannot_be_trusted(start_server, security, changes, cause):
    with pytest.raises(DeliveryFailed, match=cause):
        send(server := start_server(MailServer, security), **changes)
    assert server.messages == []


def test_only_a_passing_refusal_of_one_recipient_is_tried_again(start_server):
    server = start_server(MailServer, "none")
    server.refusals = {"gone@example.org": "550 No such user", "full@example.org": "452 Later"}
    send(server, recipients=["soc@example.org", "gone@example.org"])
    with pytest.raises(DeliveryFailed, match="452"):
        send(server, recipients=["soc@example.org", "full@example.org"])
