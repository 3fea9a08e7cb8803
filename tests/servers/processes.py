import os
import random
import socket
import subprocess
import time
from contextlib import suppress
from itertools import cycle, islice

# A port that the system picks could go to an outgoing connection before its server binds it. These lie below
# those, in a range for each test process.
_FIRST_PORT = 20_000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 12)
_ports = cycle(random.sample(range(_FIRST_PORT, _FIRST_PORT + 1000), 1000))


def free_port():
    for port in islice(_ports, 1000):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError(f"no port is free from {_FIRST_PORT} on")


def wait_for(condition, what, seconds=90):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.05)
    return value


class Process:
    def __init__(self, command, log_path, **options):
        self._command, self._options, self.log_path = list(map(str, command)), options, log_path
        self.start()

    def start(self):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, **self._options)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def require_alive(self):
        assert self.process.poll() is None, f"{self._command} has exited:\n{self.log_path.read_text()[-4000:]}"


class Server(Process):
    port: int

    def start(self):
        super().start()
        wait_for(self._is_listening, f"{self._command[0]} to listen")

    def _is_listening(self):
        self.require_alive()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
