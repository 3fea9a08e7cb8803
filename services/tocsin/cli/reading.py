"""Reading the user's files, and telling them what became of every record."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tocsin.cli.terminal import progress_bar
from tocsin.config import InputSettings
from tocsin.errors import TocsinError
from tocsin.events import Vitals
from tocsin.formats import kdd
from tocsin.formats.batches import FileBatch, read_files
from tocsin.formats.files import LogFile
from tocsin.formats.outcomes import NoRecord

REJECTS_SHOWN = 5
# A spreadsheet's serial dates from 1982 to 2119.
FIRST_SERIAL, LAST_SERIAL = 30_000, 80_000


@dataclass
class _Account:
    usable: bool = False
    has_header: bool = False
    first_fault: str | None = None
    early: int = 0
    is_elapsed: bool = False
    """Its readings count from the start of a recording."""

    def fault(self, file: LogFile) -> str | None:
        """Why nothing could be made of the file. A header with no rows is a quiet log, not a fault."""
        if self.usable or (self.has_header and not self.first_fault):
            return None
        return f"no record of {file.name} could be read: {self.first_fault or 'it is empty'}"


class FileReading:
    def __init__(self, paths: Sequence[Path], settings: InputSettings, *, explain_all: bool) -> None:
        self._files = [LogFile(path, settings.max_record_bytes) for path in paths]
        self._batches = read_files(self._files, settings)
        self._explain_all = explain_all
        self._accounts: defaultdict[LogFile, _Account] = defaultdict(_Account)
        self._counts: Counter[str] = Counter()
        self._first_ignored: str | None = None

    def say(self, message: str) -> None:
        print(message, file=sys.stderr)

    def parts(self, *, streams_output: bool) -> Iterator[FileBatch]:
        # Output that scrolls on the same terminal would tear the bar.
        with progress_bar(self._files, wanted=not (streams_output and sys.stdout.isatty())) as update:
            for part in self._batches:
                self._count(part)
                yield part
                update()

    def _count(self, part: FileBatch) -> None:
        account = self._accounts[part.file]
        account.usable |= part.accepted > 0
        account.has_header |= part.has_header
        self._counts.update(accepted=part.accepted, clamped=part.clamped)
        for stream, batch in part.batches.items():
            if stream != kdd.NAME:
                early = batch.events["time"][batch.events["time"] < 365 * 86400]
                account.early += len(early)
                if stream == Vitals.stream:
                    account.is_elapsed |= bool(((early < FIRST_SERIAL) | (early > LAST_SERIAL)).any())
        for line, skip in part.skips:
            outcome = "rejected" if skip.rejected else "ignored"
            self._counts[outcome] += 1
            if skip.rejected:
                account.first_fault = account.first_fault or f"line {line}: {skip.cause}"
            elif not isinstance(skip.cause, NoRecord):
                account.usable = True
                self._first_ignored = self._first_ignored or f"{part.file.name} line {line}: {skip.cause}"
            if self._explain_all or (skip.rejected and self._counts[outcome] <= REJECTS_SHOWN):
                self.say(f"{part.file.name} line {line}: {outcome}: {skip.cause}")

    @property
    def is_usable(self) -> bool:
        return any(self._accounts[file].fault(file) is None for file in self._files)

    def finish(self) -> None:
        """Print the counts. Raises TocsinError if no file was usable, or one could not be read to its end."""
        accepted, ignored, rejected = (self._counts[name] for name in ("accepted", "ignored", "rejected"))
        if rejected > REJECTS_SHOWN and not self._explain_all:
            self.say(f"{rejected - REJECTS_SHOWN:,} more were rejected; `tocsin parse` explains each.")
        if self._first_ignored and not accepted:
            self.say(f"warning: no event was read, so nothing was checked. {self._first_ignored}")
        if early := sum(account.early for account in self._accounts.values() if not account.is_elapsed):
            self.say(f"warning: {early:,} events are dated 1970. If a spreadsheet saved the times, save them as text.")
        if clamped := self._counts["clamped"]:
            self.say(
                f"{clamped:,} events were dated in the future or not at all, and were given the present time. "
                "If the log states no zone, check input.timezone."
            )
        self.say(
            f"{accepted + ignored + rejected} records read: {accepted} accepted, {ignored} ignored, {rejected} rejected"
        )
        damaged = [file.damage for file in self._files if file.damage]
        unusable = [fault for file in self._files if not file.damage and (fault := self._accounts[file].fault(file))]
        if damaged or not self.is_usable:
            raise TocsinError("\n".join(damaged + unusable))
        for fault in unusable:
            self.say(f"warning: {fault}")
