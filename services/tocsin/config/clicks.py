"""How clicks are read, and the thresholds of their rules."""

from pydantic import Field

from tocsin.config.base import Names, Networks, Rule, Section, Window

DAY = 86400


class ClickInput(Section):
    trusted_proxies: Networks = Field(default=[], description="Your proxies, whose forwarded addresses are believed")
    templates: Names = Field(default=[], description="Paths whose ids are not recognised, such as `/u/{name}/posts`")
    assets: Names = Field(
        default=["css", "js", "mjs", "map", "png", "jpg", "jpeg", "gif", "svg", "ico", "webp", "avif", "bmp", "woff",
                 "woff2", "ttf", "otf", "eot", "webmanifest", "ts", "m4s", "m3u8", "mpd", "pbf"],
        description="File extensions of static assets, which no rule sees",
    )  # fmt: skip
    sensitive_actions: Names = Field(
        default=[
            "password", "passwd", "payout", "bank account", "withdraw", "change email", "update email",
            "account email", "setting email", "profile email", "disable mfa", "disable 2fa", "create api key",
        ],
        description="Actions that have all the words of one entry, in any order, raise a takeover's severity",
    )  # fmt: skip
    login_actions: Names = Field(
        default=["login", "log in", "logon", "signin", "sign in", "authenticate", "xmlrpc"],
        description="The same for attempts to log in",
    )
    login_endpoints: Names = Field(
        default=["token", "session", "auth"],
        description="A path that ends in one of these is an attempt to log in only when it is refused",
    )
    play_actions: Names = Field(
        default=["play", "playback start", "stream id", "listen"], description="The same for plays of a track or video"
    )
    crawlers: Names = Field(
        default=["bot/", "bot-", "bot;", "crawler", "spider", "slurp", "+http", "facebookexternalhit"],
        description="A user agent that holds one of these declares a crawler",
    )


class AccountTakeover(Rule):
    learning_visits: int = Field(
        default=5, ge=1, le=40, description="A user's first visits, which are not scored unless there is a population"
    )
    least_clicks: int = Field(default=10, ge=1, le=1000, description="Clicks before a visit is judged")
    least_clicks_if_sensitive: int = Field(default=4, ge=1, le=1000, description="The same after a sensitive action")
    odd_threshold: float | None = Field(default=None, gt=0, le=1, description="For `low`, in place of the bundle's")
    threshold: float | None = Field(default=None, gt=0, le=1, description="For `medium`, in place of the bundle's")


class Automation(Rule):
    threshold: float = Field(default=0.95, gt=0, le=1, description="Least score")
    least_items: int = Field(default=40, ge=1, description="Different pages before it can be scraping or probing")
    least_attempts: int = Field(default=10, ge=1, description="Attempts to log in before it can be credential checking")
    least_plays: int = Field(default=15, ge=1, description="Short or clockwork plays before it can be play farming")
    cooldown_seconds: Window = Field(default=6 * 3600, description="Pause before it repeats itself for an entity")


class ClickSettings(Section):
    visit_seconds: Window = Field(default=1800, description="A visit ends after so long with no click")
    idle_seconds: int = Field(default=400 * DAY, ge=60, description="Services forget a user unseen for so long")
    max_profiles: int = Field(default=131_072, ge=16, le=2**30, description="Users kept in one partition, or in a scan")
    account_takeover: AccountTakeover = AccountTakeover()
    automation: Automation = Automation()
