"""One name for each account, however a source spells it."""

import hashlib
import re
import unicodedata

from tocsin.config import InputSettings
from tocsin.events.rows import given

MAX_NAME = 256

# Windows' computer and service accounts.
_MACHINE = re.compile(r".*\$(@.*)?|system|anonymous logon|(local|network) service|(dwm|umfd)-\d+")


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def _folded(text: str) -> str:
    name = unicodedata.normalize("NFKC", text).casefold().strip()
    return printable(name.rpartition("\\")[2] or name)


class Identities:
    def __init__(self, settings: InputSettings) -> None:
        self._domains = {_folded(domain).lstrip("@") for domain in settings.home_domains}
        self._aliases = {self._plain(other): self._plain(name) for other, name in settings.aliases.items()}

    def name(self, text: str) -> str | None:
        """In lower case, with no `DOMAIN\\` before it, no home domain after it, and nothing unprintable."""
        if not given(text):
            return None
        name = self._plain(text)
        return self._aliases.get(name, name) or "?"

    def _plain(self, text: str) -> str:
        account, _, domain = (name := _folded(text)).rpartition("@")
        return (account if account and domain in self._domains else name)[:MAX_NAME]


def digest(name: str | None) -> bytes:
    """Users choose their names, so nobody must be able to find one that shares another's profile."""
    return hashlib.blake2s(name.encode(), digest_size=16).digest() if name else bytes(16)


def is_machine(name: str | None) -> bool:
    return bool(name and _MACHINE.fullmatch(name))
