"""A real SMTP server on loopback, with a certificate of its own."""

import ssl
from email import message_from_bytes, policy

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.servers.processes import free_port


class MailServer:
    """Wants the password `s3cret` unless `security` is none. `refusals` maps recipients to their replies."""

    def __init__(self, folder, security="starttls"):
        authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(tls)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        self.messages, self.refusals = [], {}
        self.settings = {
            "host": "127.0.0.1",
            "port": free_port(),
            "security": security,
            "recipients": ["soc@example.org"],
        }
        if security != "none":
            self.settings |= {"ca_file": str(folder / "ca.pem"), "username": "tocsin", "password": "s3cret"}
        options = {
            "starttls": {"tls_context": tls, "require_starttls": True, "auth_required": True},
            "tls": {"ssl_context": tls, "auth_require_tls": False},
            "none": {},
        }[security]
        self._controller = Controller(self, "127.0.0.1", self.settings["port"], authenticator=_authenticate, **options)
        self._controller.start()

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        envelope.rcpt_tos += [address] * (address not in self.refusals)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def kill(self):
        self._controller.stop()


def _authenticate(server, session, envelope, mechanism, credentials):
    return AuthResult(success=credentials.password == b"s3cret", handled=False)
