"""How records are read."""

from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator
from pydantic_settings import NoDecode

from tocsin.config.base import Listed, Names, Section
from tocsin.config.clicks import ClickInput
from tocsin.events import Flow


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
    timezone: ZoneInfo | None = Field(
        default=None, description="Zone of times that state none. For syslog and Keycloak, this machine's by default"
    )
    max_record_bytes: int = Field(default=524_288, ge=1024, le=900_000, description="Larger records are rejected")
    max_future_seconds: float = Field(
        default=300, ge=0, description="An event dated further ahead takes the reader's clock instead"
    )
    home_domains: Names = Field(default=[], description="Left off user names, so that `kim@example.org` is `kim`")
    aliases: dict[str, str] = Field(default={}, description="Other names or ids of an account, to its own name")
    keep_unknown_names: bool = Field(
        default=False, description="Keep the name typed for an account that does not exist. It is often a password"
    )
    geoip: Annotated[list[Path], NoDecode, Listed] = Field(
        default=[], description="MaxMind-format databases, for logins that give no location or ASN"
    )
    clicks: ClickInput = ClickInput()
