"""The thresholds of the network rules."""

from typing import Annotated

from pydantic import Field
from pydantic_settings import NoDecode

from tocsin.config.base import PRIVATE_NETWORKS, Listed, Networks, Rule, Section, Share, Window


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
    home_networks: Networks = Field(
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
