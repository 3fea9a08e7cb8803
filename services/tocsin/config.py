"""Every setting, with its unit and default. `docs/settings.md` is generated from these definitions."""

import os
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    IPvAnyNetwork,
    Secret,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from tocsin.errors import TocsinError
from tocsin.events import Flow
from tocsin.findings import Severity


def _listed(value: Any) -> Any:
    """Variables give a list as `a,b` or as `[a, b]`."""
    if not isinstance(value, str):
        return value
    return [item.strip(" \"'") for item in value.strip("[]").split(",") if item.strip()]


Listed = BeforeValidator(_listed)
Names = Annotated[list[str], NoDecode, Listed]
Window = Annotated[int, Field(ge=4, le=30 * 86400)]
Share = Annotated[float, Field(ge=0, le=1)]
TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,200}$")]

PRIVATE_NETWORKS: list[IPv4Network | IPv6Network] = [
    *map(IPv4Network, ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"]),
    *map(IPv4Network, ["100.64.0.0/10", "169.254.0.0/16", "127.0.0.0/8"]),
    *map(IPv6Network, ["fc00::/7", "fe80::/10", "::1/128"]),
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class JsonMapping(Section):
    """Where another JSON source keeps each field of a flow."""

    fields: dict[str, str | list[str]] = Field(description="Native field to key, dotted path or list of keys")
    match: dict[str, str] = Field(default={}, description="Values that a record must have; others are ignored")

    @field_validator("fields")
    @classmethod
    def _name_a_whole_flow(cls, fields: dict[str, str | list[str]]) -> dict[str, str | list[str]]:
        if unknown := sorted(fields.keys() - set(Flow.__struct_fields__)):
            raise ValueError(f"{unknown[0]} is not one of {', '.join(Flow.__struct_fields__)}")
        if missing := [name for name in ("time", "src_ip", "dst_ip", "protocol") if name not in fields]:
            raise ValueError(f"a mapping must say where to find {', '.join(missing)}")
        return fields


class InputSettings(Section):
    format: str | None = Field(default=None, description="Read only this format, instead of recognising each record")
    columns: Names = Field(default=[], description="Column names for rows that arrive without their header")
    mappings: dict[str, JsonMapping] = Field(default={}, description="Other JSON sources, by a name of your choice")
    timezone: ZoneInfo | None = Field(default=None, description="Zone of times that state none, such as `UTC`")
    max_record_bytes: int = Field(default=524_288, ge=1024, le=900_000, description="Larger records are rejected")
    max_future_seconds: float = Field(
        default=300, ge=0, description="An event dated further ahead takes the reader's clock instead"
    )


class Rule(Section):
    enabled: bool = Field(default=True, description="Whether the rule raises findings")


class PortScan(Rule):
    targets: int = Field(default=20, ge=2, le=32, description="Different address and port pairs probed in vain")
    window_seconds: Window = Field(default=900, description="Time in which they are counted")
    failed_share: Share = Field(default=0.25, description="Least share of the source's last 32 attempts that failed")


class FailedRetries(Rule):
    attempts: int = Field(default=10, ge=2, le=30, description="Latest attempts at one address and port")
    failed_share: Share = Field(default=0.9, description="Least share of them that failed")
    gap_seconds: Window = Field(default=900, description="A longer pause between attempts starts the count again")


class ProbedHost(Rule):
    sources: int = Field(default=10, ge=2, le=16, description="Different sources whose attempts failed")
    ports: int = Field(default=10, ge=1, le=16, description="Different ports on which attempts failed")
    window_seconds: Window = Field(default=3600, description="Time in which both are counted")


class Flood(Rule):
    flows: int = Field(default=500, ge=20, description="Unanswered flows at one target")
    window_seconds: Window = Field(default=60, description="Time in which they are counted")
    unanswered_share: Share = Field(default=0.5, description="Least share of the target's flows that they make up")
    one_way_ports: Annotated[list[Annotated[int, Field(ge=0, le=65535)]], NoDecode, Listed] = Field(
        default=[162, 514, 2055, 4739, 4789, 6081, 6343, 8125, 9995, 9996, 12201],
        description="UDP ports that never answer (syslog, flow export, tunnels)",
    )


class Beacon(Rule):
    check_ins: int = Field(default=24, ge=8, le=32, description="Latest gaps between a client's connections")
    on_time_share: Share = Field(default=0.8, description="Least share of them near the usual gap")
    repeats: int = Field(default=100, ge=20, le=1000, description="Or requests of one size, at any pace")
    slow_seconds: int = Field(default=720, ge=1, description="A beacon with longer gaps is of low severity")


class Exfiltration(Rule):
    factor: float = Field(default=5, ge=1, description="Multiple of the host's heaviest earlier hour")
    least_bytes: int = Field(default=100_000_000, ge=1, description="Least upload in an hour")
    least_odd_bytes: int = Field(
        default=10_000_000, ge=1, description="The same, in an unknown protocol on a high port"
    )
    learning_seconds: int = Field(default=7200, ge=0, description="How long a new host has no baseline")
    learning_bytes: int = Field(default=1_000_000_000, ge=1, description="Least upload in an hour until then")


class FlowModel(Rule):
    flows: int = Field(default=4, ge=1, le=32, description="Suspicious flows among the source's last 32")
    outside_flows: int = Field(default=32, ge=1, le=32, description="The same, for a finding on an outsider")
    warm_up_flows: int = Field(
        default=200, ge=0, le=255, description="Flows that set a source's own threshold; 0 for none"
    )
    warm_up_outliers: Share = Field(default=0.05, description="Share of them that may lie above it")
    threshold: Share | None = Field(
        default=None, description="One threshold for all, in place of the bundle's and the sources' own"
    )


class NetworkSettings(Section):
    home_networks: Annotated[list[IPvAnyNetwork], NoDecode, Listed] = Field(
        default=PRIVATE_NETWORKS, description="Your own address ranges. Add your public ones"
    )
    cooldown_seconds: Window = Field(default=3600, description="Pause before a rule repeats itself for an entity")
    long_cooldown_seconds: Window = Field(
        default=86400, description="The same for outside sources, beacons and sensors"
    )
    port_scan: PortScan = PortScan()
    failed_retries: FailedRetries = FailedRetries()
    probed_host: ProbedHost = ProbedHost()
    flood: Flood = Flood()
    beacon: Beacon = Beacon()
    exfiltration: Exfiltration = Exfiltration()
    flow_model: FlowModel = FlowModel()
    one_way_sensor: Rule = Rule()


class StateSettings(Section):
    max_entities: int = Field(default=1_048_576, ge=16, le=2**30, description="Entities kept in each view")
    idle_seconds: int = Field(default=14 * 86400, ge=60, description="Services forget an entity unseen for so long")


class ModelSettings(Section):
    directory: Path | None = Field(default=None, description="Folder of bundles to use instead of the shipped ones")


class IncidentSettings(Section):
    gap_seconds: int = Field(default=21600, ge=0, description="Findings on a subject this close form one incident")
    database_url: SecretStr = Field(default=SecretStr("sqlite:///tocsin.db"), description="The notifier's database")


class WebhookSettings(Section):
    url: Secret[HttpUrl] | None = Field(default=None, description="Receives incidents as JSON in POST requests")
    min_severity: Severity = Field(default=Severity.HIGH, description="Lesser incidents are stored but not sent")
    timeout_seconds: float = Field(default=10, gt=0, description="Limit on one whole request")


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

    input: InputSettings = InputSettings()
    network: NetworkSettings = NetworkSettings()
    state: StateSettings = StateSettings()
    models: ModelSettings = ModelSettings()
    incidents: IncidentSettings = IncidentSettings()
    webhook: WebhookSettings = WebhookSettings()
    kafka: KafkaSettings = KafkaSettings()
    redis: RedisSettings = RedisSettings()
    service: ServiceSettings = ServiceSettings()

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
    def load(cls, path: Path | None = None) -> Self:
        """Read the YAML file (`TOCSIN_CONFIG` by default), then let `TOCSIN_*` variables override it."""
        name = path or os.environ.get("TOCSIN_CONFIG")
        try:
            return cls(**_read_yaml(Path(name)) if name else {})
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
