"""The email channel."""

import logging
import smtplib
import ssl
from email.message import EmailMessage
from email.utils import formatdate

import msgspec

from tocsin.adapters.channels import DeliveryFailed
from tocsin.config import EmailSettings
from tocsin.errors import TocsinError
from tocsin.incidents.outbox import Body, Notification

log = logging.getLogger(__name__)

PORTS = {"starttls": 587, "tls": 465, "none": 25}
# Greeting, EHLO, STARTTLS, EHLO, AUTH, MAIL, RCPT, DATA and the message.
REPLIES = 9
MAX_SUBJECT = 200


def _text(body: Body) -> str:
    incident, finding = body.incident, body.finding
    reasons = [
        f"  {one.measure}: {one.observed:g} (usual: {one.usual[0]:g} to {one.usual[1]:g})" for one in finding.reasons
    ]
    evidence = [f"  {msgspec.json.encode(one).decode()}" for one in finding.evidence]
    lines = [
        finding.summary,
        "",
        f"Severity: {incident.severity}",
        f"Rule: {finding.rule}" + (f" (ATT&CK {finding.technique})" if finding.technique else ""),
        f"Time: {finding.time:%Y-%m-%d %H:%M:%S} UTC",
        *(f"{kind.capitalize()}: {', '.join(names)}" for kind, names in incident.entities.items()),
        f"Incident: {incident.id}; findings so far: {incident.findings} ({', '.join(incident.rules)})",
        "",
        "Why:",
        *reasons,
        "",
        "Evidence:",
        *evidence,
    ]
    return "\n".join(lines)


class Email:
    def __init__(self, settings: EmailSettings) -> None:
        self._settings = settings
        self.longest_seconds = settings.timeout_seconds * REPLIES
        try:
            self._tls = ssl.create_default_context(cafile=settings.ca_file)
        except OSError as error:
            raise TocsinError(f"cannot use email.ca_file {settings.ca_file}: {error}") from None

    def send(self, notification: Notification) -> None:
        settings = self._settings
        try:
            with self._connect() as server:
                if settings.security == "starttls":
                    server.starttls(context=self._tls)
                if settings.username:
                    server.login(settings.username, settings.password.get_secret_value() if settings.password else "")
                refused = server.send_message(self._message(notification), settings.sender, settings.recipients)
        except smtplib.SMTPResponseException as error:
            raise DeliveryFailed(f"SMTP {error.smtp_code}") from None
        except (OSError, UnicodeError) as error:
            raise DeliveryFailed(type(error).__name__) from None
        # A recipient refused for good must not have the others mailed again for ever.
        if later := [code for code, _ in refused.values() if code < 500]:
            raise DeliveryFailed(f"SMTP {later[0]} for one of the recipients")
        if refused:
            log.error("recipients refused", extra={"recipients": list(refused)})

    def _connect(self) -> smtplib.SMTP:
        settings = self._settings
        address = settings.host or "", settings.port or PORTS[settings.security]
        if settings.security == "tls":
            return smtplib.SMTP_SSL(*address, timeout=settings.timeout_seconds, context=self._tls)
        return smtplib.SMTP(*address, timeout=settings.timeout_seconds)

    def _message(self, notification: Notification) -> EmailMessage:
        body, message = msgspec.json.decode(notification.body, type=Body), EmailMessage()
        # A user name may look like an encoded word, which the header would decode, or hold a line break.
        summary = " ".join(body.finding.summary.replace("=?", "= ?").split())
        message["Subject"] = f"[Tocsin {body.incident.severity}] {summary}"[:MAX_SUBJECT]
        message["From"], message["To"] = self._settings.sender, ", ".join(self._settings.recipients)
        message["Date"] = formatdate()
        message["Message-ID"] = f"<{notification.id}@{self._settings.sender.rpartition('@')[2]}>"
        message.set_content(_text(body), cte="quoted-printable")
        return message
