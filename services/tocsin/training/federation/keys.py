"""The keys of a federation. Each party's certificate signs itself, and is trusted only by the other side.

So no participant can pass as the server, and there is no authority whose key must be guarded.
"""

import os
import re
import ssl
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from distributed import Security

from tocsin.errors import TocsinError

SERVER = "server"
VALID_DAYS = 366
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,62}")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)
_KEY = re.compile(r"-----BEGIN PRIVATE KEY-----.*?-----END PRIVATE KEY-----", re.DOTALL)


def _identity(name: str) -> tuple[bytes, bytes]:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    validity = now - timedelta(days=1), now + timedelta(days=VALID_DAYS)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number(), *validity)
    # Otherwise its holder could sign certificates for further names.
    certificate = builder.add_extension(x509.BasicConstraints(False, None), critical=True).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return secret, certificate.public_bytes(pem)


def write_keys(folder: Path, names: Sequence[str]) -> list[Path]:
    """A file for the server and for each participant: its key, its certificate, and then those that it trusts."""
    if bad := [name for name in names if not _NAME.fullmatch(name) or name == SERVER or names.count(name) > 1]:
        raise TocsinError(f"{bad[0]!r} cannot name a participant: use each name once, in a-z, 0-9, dots and dashes")
    identities = {name: _identity(name) for name in (SERVER, *names)}
    paths = {name: folder / f"{name}.pem" for name in identities}
    if taken := [path for path in paths.values() if path.exists()]:
        raise TocsinError(f"{taken[0]} already exists; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name, own in identities.items():
        trusted = (identities[other][1] for other in (names if name == SERVER else [SERVER]))
        with open(paths[name], "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.writelines([*own, *trusted])
    return list(paths.values())


class Keys:
    def __init__(self, path: Path, *, of_server: bool) -> None:
        try:
            text = path.read_text(encoding="ascii")
            (key,), (own, *trusted) = _KEY.findall(text), _CERTIFICATE.findall(text)
            self.name, *self.trusted = (_name(one) for one in (own, *trusted))
            pair = {
                f"tls_{role}_{part}": pem
                for role in ("scheduler", "worker")
                for part, pem in (("cert", own), ("key", key))
            }
            self.security = Security(
                require_encryption=True, tls_ca_file="\n".join(trusted), tls_min_version=ssl.TLSVersion.TLSv1_3, **pair
            )
            self.security.get_listen_args("worker")
        except OSError as error:
            raise TocsinError(f"cannot read the keys in {path}: {error.strerror}") from None
        except ValueError:
            raise TocsinError(f"{path} is not a file that `tocsin federate keys` wrote") from None
        if (self.name == SERVER) != of_server or not self.trusted:
            raise TocsinError(
                f"{path} holds the keys of {self.name}, not of {'the server' if of_server else 'a participant'}"
            )


def _name(certificate: str) -> str:
    return x509.load_pem_x509_certificate(certificate.encode()).subject.rfc4514_string().removeprefix("CN=")
