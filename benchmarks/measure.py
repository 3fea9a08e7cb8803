"""Measuring processor time."""

import os
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import Any

import psutil


@dataclass(frozen=True)
class Usage:
    cpu: float
    wall: float
    output: str


def run(command: Sequence[object], **options: Any) -> Usage:
    """User and system time of all of a command's threads."""
    started = time.monotonic()
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors, **options)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{errors.read()[-3000:]}")
        return Usage(usage.ru_utime + usage.ru_stime, time.monotonic() - started, output.read())


def cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    times = psutil.Process(process.pid).cpu_times()
    return float(times.user + times.system)


def peak_mib(pid: int) -> float:
    with open(f"/proc/{pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


@dataclass(frozen=True)
class Cost:
    """Processor seconds for a large and a small input. Their difference leaves start-up out."""

    flows: int
    cpu: float
    small_flows: int
    small_cpu: float

    @property
    def net(self) -> float:
        """Microseconds for each further flow."""
        return 1e6 * (self.cpu - self.small_cpu) / (self.flows - self.small_flows)

    @property
    def gross(self) -> float:
        """Microseconds a flow, start-up included."""
        return 1e6 * self.cpu / self.flows

    def row(self, name: str, floor: "Cost") -> str:
        return (
            f"{name:<44}{self.net:8.2f} µs {1e6 / self.net:>11,.0f} a CPU-s "
            f"{self.net / floor.net:7.2f} x floor"
            f"   (with start-up {self.gross:.2f} µs, {self.gross / floor.gross:.2f} x)"
        )
