"""The settings as a whole, those of the services, and loading them."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import Field, HttpUrl, Secret, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from tocsin.config.base import Listed, Names, Section, TopicName
from tocsin.config.clicks import ClickSettings
from tocsin.config.gateway import GatewaySettings
from tocsin.config.input import InputSettings
from tocsin.config.logins import BANKING, LoginSettings
from tocsin.config.network import NetworkSettings
from tocsin.config.vitals import VitalsSettings
from tocsin.errors import TocsinError
from tocsin.findings import Severity

Mailbox = Annotated[str, Field(pattern=r"^[!-~]+@[!-~]+$")]

CLINICAL = "clinical."
"""Begins the names of the clinical route's channels."""
PRESETS = {"banking": {"logins": BANKING}}


class StateSettings(Section):
    max_entities: int = Field(default=1_048_576, ge=16, le=2**30, description="Entities kept in each view")
    idle_seconds: int = Field(default=14 * 86400, ge=60, description="Services forget an entity unseen for so long")


class ModelSettings(Section):
    directory: Path | None = Field(default=None, description="Folder of bundles to use instead of the shipped ones")
    use: dict[str, str] = Field(default={}, description="For a model, a version to use whatever has been promoted")


class IncidentSettings(Section):
    gap_seconds: int = Field(default=21600, ge=0, description="Findings on a subject this close form one incident")
    database_url: SecretStr = Field(default=SecretStr("sqlite:///tocsin.db"), description="The notifier's database")


class WebhookSettings(Section):
    url: Secret[HttpUrl] | None = Field(default=None, description="Receives incidents as JSON in POST requests")
    min_severity: Severity = Field(default=Severity.HIGH, description="Lesser incidents are stored but not sent")
    timeout_seconds: float = Field(default=10, gt=0, description="Limit on one whole request")


class EmailSettings(Section):
    host: str | None = Field(default=None, description="The SMTP server that takes incidents by mail")
    port: int | None = Field(default=None, ge=1, le=65535, description="587, or 465 for `tls` and 25 for `none`")
    security: Literal["starttls", "tls", "none"] = Field(default="starttls", description="`starttls`, `tls` or `none`")
    ca_file: Path | None = Field(default=None, description="Certificates to trust instead of the system's")
    username: str | None = Field(default=None, description="If the server wants a login")
    password: SecretStr | None = Field(default=None, description="Its password")
    sender: Mailbox = Field(default="tocsin@localhost", description="The From address")
    recipients: Annotated[list[Mailbox], NoDecode, Listed] = Field(default=[], description="The To addresses")
    min_severity: Severity = Field(default=Severity.HIGH, description="Lesser incidents are stored but not sent")
    timeout_seconds: float = Field(default=10, gt=0, description="Limit on each reply of the server")

    @model_validator(mode="after")
    def _can_be_sent(self) -> Self:
        if bool(self.host) != bool(self.recipients):
            raise ValueError("mail needs both a host and recipients")
        if self.username and self.security == "none":
            raise ValueError("a password is never sent without TLS; set security, or leave out username")
        return self


class ClinicalWebhook(WebhookSettings):
    min_severity: Severity = Field(default=Severity.MEDIUM, description="Lesser findings are stored but not sent")


class ClinicalEmail(EmailSettings):
    min_severity: Severity = Field(default=Severity.MEDIUM, description="Lesser findings are stored but not sent")


class ClinicalSettings(Section):
    """The route of findings on patients, which never reach the other channels."""

    webhook: ClinicalWebhook = ClinicalWebhook()
    email: ClinicalEmail = ClinicalEmail()


class KafkaSettings(Section):
    bootstrap_servers: Names = Field(default=["localhost:9092"], min_length=1, description="Brokers, as `host:port`")
    prefix: TopicName = Field(default="tocsin", description="Start of Tocsin's topics, consumer groups and Redis keys")
    raw_topics: Annotated[list[TopicName], NoDecode, Listed] = Field(
        default=[], description="Topics of yours that the router reads, besides `PREFIX.raw`"
    )
    partitions: int = Field(default=8, ge=1, le=1024, description="Partitions of each topic that Tocsin creates")
    replication_factor: int | None = Field(default=None, ge=1, description="For those topics; the broker's by default")
    timeout_seconds: float = Field(default=15, ge=1, description="Limit on a request or a delivery")
    session_timeout_seconds: float = Field(default=10, ge=1, description="Silence after which a service is replaced")

    def topic(self, name: str) -> str:
        return f"{self.prefix}.{name}"


class RedisSettings(Section):
    url: SecretStr = Field(default=SecretStr("redis://localhost:6379/0"), description="Where detectors keep state")
    timeout_seconds: float = Field(default=5, gt=0, description="Limit on connecting, and on each reply")


class ServiceSettings(Section):
    host: str = Field(default="127.0.0.1", description="Address that serves metrics and probes")
    port: int | None = Field(default=None, ge=1, le=65535, description="Its port; each service has its own default")
    log_level: Literal["debug", "info", "warning", "error"] = Field(default="info", description="Least level logged")
    stall_seconds: float = Field(default=120, gt=0, description="Liveness fails when a loop stands still for so long")
    silence_seconds: float = Field(default=900, gt=0, description="A raw topic with no event for so long is reported")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TOCSIN_", env_nested_delimiter="__", env_ignore_empty=True, extra="forbid", frozen=True
    )

    preset: Literal["banking"] | None = None
    input: InputSettings = InputSettings()
    network: NetworkSettings = NetworkSettings()
    logins: LoginSettings = LoginSettings()
    clicks: ClickSettings = ClickSettings()
    vitals: VitalsSettings = VitalsSettings()
    state: StateSettings = StateSettings()
    models: ModelSettings = ModelSettings()
    incidents: IncidentSettings = IncidentSettings()
    webhook: WebhookSettings = WebhookSettings()
    email: EmailSettings = EmailSettings()
    clinical: ClinicalSettings = ClinicalSettings()
    kafka: KafkaSettings = KafkaSettings()
    redis: RedisSettings = RedisSettings()
    gateway: GatewaySettings = GatewaySettings()
    service: ServiceSettings = ServiceSettings()

    @property
    def channels(self) -> dict[str, WebhookSettings | EmailSettings]:
        """Those that are set up, by name."""
        channels: dict[str, WebhookSettings | EmailSettings] = {}
        for route, webhook, email in (
            ("", self.webhook, self.email),
            (CLINICAL, self.clinical.webhook, self.clinical.email),
        ):
            channels |= {f"{route}webhook": webhook} if webhook.url else {}
            channels |= {f"{route}email": email} if email.host else {}
        return channels

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: dict[str, Any]) -> Any:
        return _overlaid(PRESETS.get(str(values.get("preset")), {}), values)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @classmethod
    def load(cls, path: Path | None = None, preset: str | None = None) -> Self:
        """Read the YAML file (`TOCSIN_CONFIG` by default), then let `TOCSIN_*` variables override it."""
        name = path or os.environ.get("TOCSIN_CONFIG")
        try:
            values = _read_yaml(Path(name)) if name else {}
            if preset:
                values["preset"] = preset
            return cls(**values)
        except ValidationError as error:
            # Values are left out of the message, since some are secrets.
            faults = [
                f"{'.'.join(map(str, fault['loc']))}: "
                + ("no such setting" if fault["type"] == "extra_forbidden" else fault["msg"])
                for fault in error.errors()
            ]
            raise TocsinError(f"bad settings: {'; '.join(faults)}") from None
        except ValueError as error:
            raise TocsinError(f"bad TOCSIN_* variable: {error}") from None


def _overlaid(defaults: Any, chosen: Any) -> Any:
    if not (isinstance(defaults, dict) and isinstance(chosen, dict)):
        return chosen
    return defaults | {name: _overlaid(defaults.get(name), value) for name, value in chosen.items()}


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        values = yaml.safe_load(path.read_bytes()) or {}
    except OSError as error:
        raise TocsinError(f"cannot read the settings file {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise TocsinError(f"{path} line {line} is not valid YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise TocsinError(f"{path} is not text; save it as UTF-8") from None
    if not isinstance(values, dict):
        raise TocsinError(f"{path} must hold sections of settings, such as `network:`")
    if unknown := [name for name in values if name not in Settings.model_fields]:
        raise TocsinError(f"bad settings: {unknown[0]}: no such setting")
    return {name: section for name, section in values.items() if section is not None}
