"""What the sections of the settings are made of."""

from ipaddress import IPv4Network, IPv6Network
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, IPvAnyNetwork
from pydantic_settings import NoDecode


def _listed(value: Any) -> Any:
    """Variables give a list as `a,b` or as `[a, b]`."""
    if not isinstance(value, str):
        return value
    return [item.strip(" \"'") for item in value.strip("[]").split(",") if item.strip()]


Listed = BeforeValidator(_listed)
Names = Annotated[list[str], NoDecode, Listed]
Networks = Annotated[list[IPvAnyNetwork], NoDecode, Listed]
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


class Rule(Section):
    enabled: bool = Field(default=True, description="Whether the rule raises findings")
