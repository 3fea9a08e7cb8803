"""The gRPC gateway: where it listens, whom it admits, and how it answers."""

from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr

from tocsin.config.base import Section


class AttemptSettings(Section):
    window_seconds: int = Field(default=60, ge=1, le=3600, description="Time for which an assessed attempt counts")
    per_account: int = Field(
        default=5, ge=1, le=1000, description="Attempts at an account, before strangers are denied"
    )
    per_device: int = Field(default=10, ge=1, le=1000, description="Attempts from a known device, before it is denied")
    accounts_per_address: int = Field(
        default=20, ge=1, le=1000, description="Accounts tried from an address, before strangers there are denied"
    )


class GatewaySettings(Section):
    host: str = Field(default="127.0.0.1", description="Address that serves gRPC")
    port: int = Field(default=50051, ge=1, le=65535, description="Its port")
    token: SecretStr | None = Field(default=None, description="Callers send it as `authorization: Bearer TOKEN`")
    cert_file: Path | None = Field(
        default=None, description="The server's certificate chain in PEM, which turns TLS on"
    )
    key_file: Path | None = Field(default=None, description="Its private key")
    client_ca_file: Path | None = Field(default=None, description="Callers need a certificate that one of these signed")
    tls_by_proxy: bool = Field(default=False, description="A proxy or mesh provides TLS, so none is needed here")
    max_message_bytes: int = Field(default=4_194_304, ge=1024, le=2**26, description="Larger requests are refused")
    max_batch_events: int = Field(default=10_000, ge=1, le=100_000, description="Requests with more are refused")
    max_ingest_calls: int = Field(default=64, ge=1, le=1024, description="Open at once, streams included")
    max_events_per_second: float = Field(default=1_000_000, ge=1, description="Ingest is slowed down to this")
    max_queries_per_second: float = Field(
        default=5000, ge=1, description="For `AssessLogin`, and again for `ListIntruders`; more are refused"
    )
    fallback: Literal["allow", "challenge", "deny"] = Field(
        default="challenge", description="The mildest decision when the state is out of reach or too old"
    )
    state_timeout_seconds: float = Field(
        default=0.25, gt=0, description="Longest wait for Redis; at most half of the caller's deadline is used"
    )
    max_state_age_seconds: float = Field(default=300, gt=0, description="Older state makes an answer degraded")
    attempts: AttemptSettings = AttemptSettings()
