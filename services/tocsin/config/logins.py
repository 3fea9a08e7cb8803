"""The thresholds of the login rules."""

from typing import Annotated, Any

from pydantic import Field
from pydantic_settings import NoDecode

from tocsin.config.base import Listed, Networks, Rule, Section, Share, Window
from tocsin.findings import Severity

DAY = 86400


class FailedLogins(Rule):
    failures: int = Field(default=3, ge=1, le=14, description="Failures with no success between them")
    window_seconds: Window = Field(default=600, description="Time in which they are counted")
    severity: Severity = Field(default=Severity.LOW, description="Of those")
    sustained_failures: int = Field(default=10, ge=2, le=24, description="Failures at one account that make it medium")
    sustained_seconds: Window = Field(default=DAY, description="Time in which those are counted")
    failed_share: Share = Field(
        default=0.6, description="Across accounts, least share of the address's last 32 attempts that failed"
    )


class PasswordSpray(Rule):
    accounts: int = Field(default=10, ge=2, le=32, description="Different accounts at which one address failed")
    window_seconds: Window = Field(default=7 * DAY, description="Time in which they are counted")
    failed_share: Share = Field(default=0.75, description="Least share of the address's last 32 attempts that failed")
    spread_accounts: int = Field(
        default=15, ge=2, le=1000, description="From many addresses: accounts in an hour beyond the usual number"
    )
    spread_share: Share = Field(
        default=0.015, description="Share of the site's logins that counts as usual in its first week"
    )


class SuccessAfterFailures(Rule):
    failures: int = Field(default=3, ge=1, le=24, description="Failures before a success from somewhere new")
    certain_failures: int = Field(default=5, ge=1, le=24, description="Those that make it high")
    usual_failures: int = Field(default=10, ge=1, le=24, description="Failures before one from a usual device")
    window_seconds: Window = Field(default=DAY, description="Time in which they are counted")


class ImpossibleTravel(Rule):
    least_km: float = Field(default=500, ge=0, description="Shorter distances are taken as errors of geolocation")
    max_kmh: float = Field(default=1000, gt=0, description="The fastest that a person travels")
    egress_networks: Networks = Field(default=[], description="Your VPNs and proxies, whose location says nothing")
    egress_asns: Annotated[list[Annotated[int, Field(ge=1, lt=2**32)]], NoDecode, Listed] = Field(
        default=[9009, 13335, 22616, 36183, 39351, 53813, 54113, 55256, 60068, 62044, 136787, 212238],
        description="The same by ASN: Zscaler, Netskope, the exits of iCloud Private Relay, and hosts of public VPNs",
    )


class UnfamiliarLogin(Rule):
    learning_logins: int = Field(default=5, ge=1, le=1000, description="A user's first logins, which are not scored")
    threshold: float | None = Field(default=None, gt=0, le=1, description="In place of the bundle's")


class TypingRhythm(Rule):
    threshold: Share = Field(default=0.9, description="Typing score above which a login is flagged")
    severity: Severity = Field(default=Severity.MEDIUM, description="Of its findings")
    new_password_seconds: int = Field(
        default=3 * DAY, ge=0, le=10**9, description="A new rhythm is trusted once the owner's is absent for so long"
    )
    new_keyboard_seconds: int = Field(
        default=14 * DAY, ge=0, le=10**9, description="A second device at the owner's address is trusted after so long"
    )


class _Habit(Rule):
    deviations: float = Field(
        default=3, ge=0, description="The slack grows to this multiple of the user's widest recent deviation"
    )
    learning: int = Field(default=8, ge=0, le=1000, description="First measurements, which raise nothing")
    severity: Severity = Field(default=Severity.INFO, description="Of its findings")


class LoginCadence(_Habit):
    slack_days: float = Field(default=7, ge=0, description="Least difference from the user's usual gap")


class SessionLength(_Habit):
    slack_seconds: float = Field(default=7, ge=0, description="Least difference from the user's usual length")


class LoginSettings(Section):
    cooldown_seconds: Window = Field(default=3600, description="Pause before a rule repeats itself for an entity")
    long_cooldown_seconds: Window = Field(default=DAY, description="The same for sustained guessing and sprays")
    idle_seconds: int = Field(default=400 * DAY, ge=60, description="Services forget a user unseen for so long")
    failed_logins: FailedLogins = FailedLogins()
    password_spray: PasswordSpray = PasswordSpray()
    success_after_failures: SuccessAfterFailures = SuccessAfterFailures()
    impossible_travel: ImpossibleTravel = ImpossibleTravel()
    unfamiliar_login: UnfamiliarLogin = UnfamiliarLogin()
    typing_rhythm: TypingRhythm = TypingRhythm()
    login_cadence: LoginCadence = LoginCadence()
    session_length: SessionLength = SessionLength()


BANKING: dict[str, Any] = {
    "failed_logins": {"severity": "high", "failed_share": 0},
    "typing_rhythm": {"severity": "high"},
    "login_cadence": {"severity": "high", "deviations": 0, "learning": 0},
    "session_length": {"severity": "high", "deviations": 0, "learning": 0},
}
"""The rules of Rani's paper, literally: fixed slacks, and every alert pages."""
