"""From a path or an event's name to an action: a template with no query and no ids, and what kind it is."""

import re
import struct
import zlib
from collections.abc import Sequence
from itertools import chain
from unicodedata import normalize
from urllib.parse import unquote

from tocsin.config.clicks import ClickInput
from tocsin.events.clicks import ASSET, ATTEMPT, PLAY, REFUSED, SENSITIVE
from tocsin.formats.codes import Codes
from tocsin.formats.identities import printable

MAX_TEMPLATE = 200
MAX_SEGMENTS = 8

_ORIGIN = re.compile(r"[a-zA-Z][\w+.-]*://(?:[^/?#]*@)?([^/?#]*)")
_METHOD = re.compile(r"(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) (?=/)")
_PARAMETERS = re.compile(r";[^/]*")
_ID = re.compile(
    r"""/(?:
        [\d._,:-]*\d                                     # A number or a date,
      | (?=[^/]*?\d[^/\d]*+\d[^/\d]*+\d)[^/]*?           # anything with three digits,
      | (?=[^/]*?\d[a-zA-Z]+\d)[^/]*?                    # or with digits among its letters,
      | (?=[^/]*?(?:[A-Z][a-z]?+[A-Z\d][^/]*?){3})[^/]*? # a token of mixed case,
      | [^/]*@[^/]*+                                     # a mail address or a handle,
      | (?:[^/-]*+-){4}[^/]*?                            # a title,
      | [^/]{33,}?                                       # or anything long.
    )(?=(?:\.[a-z][a-z\d]{1,4})?(?:/|$))""",
    re.VERBOSE,
)
# A script that polls one address adds the time to it, to get past caches.
_CACHE_BUSTER = re.compile(r"=(?:1\d{9}(?:\d{3})?|0\.\d+)(?=&|$)")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+[a-zA-Z]*")
_ENDING = re.compile(r"(?<=\w\w\w)(?:ed|e?s|e|al|ure)$")
_FAILED = ("fail", "error", "invalid", "denied")


def _stems(text: str) -> frozenset[str]:
    """`Email Changed`, `/change-email` and `changeEmails` have the same."""
    return frozenset(_ENDING.sub("", word.lower()) for word in _WORD.findall(text))


def _pattern(template: str) -> re.Pattern[str]:
    return re.compile("[^/]+".join(map(re.escape, re.split(r"\{\w*\}", template.rstrip("/")))))


def _phrases(entries: Sequence[str]) -> list[frozenset[str]]:
    return [stems for stems in map(_stems, entries) if stems]


class Actions:
    def __init__(self, settings: ClickInput) -> None:
        self._assets = frozenset(extension.lower().lstrip(".") for extension in settings.assets)
        self._templates = [(_pattern(template), template) for template in settings.templates]
        self._kinds = {
            SENSITIVE: _phrases(settings.sensitive_actions),
            ATTEMPT: _phrases(settings.login_actions),
            PLAY: _phrases(settings.play_actions),
            REFUSED: _phrases(_FAILED),
        }
        self._telling = frozenset().union(*chain(*self._kinds.values()))
        self._described = Codes(self._describe, MAX_TEMPLATE)

    def is_asset(self, action: str) -> bool:
        if "." not in action:
            return False
        path, _, extension = action.partition("?")[0].rpartition(".")
        return extension.lower() in self._assets and "/" in path

    def template(self, action: str) -> str:
        """A host's or an event's name stays as it is. A template is its own template."""
        if "/" not in action and "=" not in action:
            return action[:MAX_TEMPLATE]
        path = action.partition("?")[0].partition("#")[0]
        if path[:1] != "/":
            if start := _METHOD.match(path):
                return start[0] + self.template(path[start.end() :])
            if origin := _ORIGIN.match(path):
                path = path[origin.end() :] or origin[1]
        path = _PARAMETERS.sub("", path) if ";" in path else path
        if path.count("/") > MAX_SEGMENTS:
            path = "/".join(path.split("/")[: MAX_SEGMENTS + 1])
        path = path[:MAX_TEMPLATE].rstrip("/") or "/"
        for pattern, template in self._templates:
            if pattern.fullmatch(path):
                return template
        return _ID.sub("/{id}", path.replace("%40", "@"))[:MAX_TEMPLATE]

    def encode(self, action: str) -> tuple[bytes, str]:
        """The template, after 9 bytes for a row: its hash, its marks, and a hash of the very item."""
        template = printable(self.template(normalize("NFKC", action)))[:MAX_TEMPLATE]
        whole = (_CACHE_BUSTER.sub("", action) if "=" in action else action).encode()
        return self._described[template] + zlib.crc32(whole).to_bytes(4), template

    def _describe(self, template: str) -> bytes:
        stems = _stems(unquote(template))
        kinds = () if stems.isdisjoint(self._telling) else self._kinds.items()
        marks = sum(mark for mark, phrases in kinds if any(map(stems.issuperset, phrases)))
        if not marks & ATTEMPT:
            marks &= ~REFUSED
        else:
            marks &= ~SENSITIVE  # Giving a password or a second factor changes neither.
        return struct.pack(">IB", zlib.crc32(template.encode()) or 1, marks | ASSET * self.is_asset(template))
