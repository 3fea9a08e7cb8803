"""Every setting, with its unit and default. `docs/settings.md` is generated from these definitions."""

from tocsin.config.gateway import GatewaySettings
from tocsin.config.input import InputSettings, JsonMapping
from tocsin.config.settings import (
    EmailSettings,
    IncidentSettings,
    KafkaSettings,
    ModelSettings,
    ServiceSettings,
    Settings,
    WebhookSettings,
)

__all__ = [
    "EmailSettings",
    "GatewaySettings",
    "IncidentSettings",
    "InputSettings",
    "JsonMapping",
    "KafkaSettings",
    "ModelSettings",
    "ServiceSettings",
    "Settings",
    "WebhookSettings",
]
