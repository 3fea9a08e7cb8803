"""Logins as native JSON, and as the lines that sshd would have written for them."""

import json
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from benchmarks.streams import Workload
from tocsin.training.logins.attacks import KINDS
from tocsin.training.logins.simulation import simulate

USERS, DAYS, SSHD_LINES = 10_000, 30, 400_000


def _as_sshd(number: int, line: bytes) -> list[bytes]:
    login = json.loads(line)
    pid = int(login["session"], 16) % 4_000_000 if "session" in login else number
    header = f"{datetime.fromtimestamp(login['time'], UTC).isoformat()} gate sshd[{pid}]:"
    user, client = login["user"], f"{login.get('ip')} port {1024 + number % 60000}"
    messages = {
        "success": [
            f"Accepted password for {user} from {client} ssh2",
            f"pam_unix(sshd:session): session opened for user {user}(uid=1000) by (uid=0)",
        ],
        "failure": [
            f"pam_unix(sshd:auth): authentication failure; logname= uid=0 euid=0 tty=ssh ruser= rhost={login.get('ip')}"
            f"  user={user}",
            f"Failed password for {user} from {client} ssh2",
            f"Connection closed by authenticating user {user} {client} [preauth]",
        ],
        "logout": [f"pam_unix(sshd:session): session closed for user {user}"],
    }
    return [f"{header} {message}".encode() for message in messages[login["outcome"]]]


def workloads(data: Path | None) -> list[Workload]:
    lines = simulate(USERS, DAYS, dict.fromkeys(KINDS, 5), seed=77).lines
    sshd = list(islice((one for pair in enumerate(lines) for one in _as_sshd(*pair)), SSHD_LINES))
    return [
        Workload("logins", "logins", lines, f"{len(lines):,} SIMULATED native logins of {USERS:,} accounts"),
        Workload("sshd", "logins", sshd, f"The first of them as {len(sshd):,} lines of sshd and PAM"),
    ]
