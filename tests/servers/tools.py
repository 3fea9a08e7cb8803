"""Finding the programs that tests need, and installing those that are missing into `.tools/`.

A program comes from PATH, else from conda-forge if micromamba, mamba or conda is at hand, else from Debian's
packages when running as root. Run this module to install everything and list what could not be had.
"""

import hashlib
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

TOOLS = Path(__file__).parents[2] / ".tools"
POM = Path(__file__).with_name("pom.xml")

# For each program, its package on conda-forge and in Debian.
PACKAGES = {
    "chromium": (None, "chromium"),
    "java": ("openjdk=21", "default-jre-headless"),
    "mvn": ("maven", "maven"),
    "redis-server": ("redis-server", "redis-server"),
    "valkey-server": ("valkey-server", "valkey-server"),
}


class ToolMissing(Exception):
    pass


def _succeeds(*command, **options):
    return subprocess.run(command, capture_output=True, **options).returncode == 0


def _is_usable(path):
    if Path(path).name != "java":
        return True
    banner = subprocess.run([path, "-version"], capture_output=True, text=True).stderr
    return bool((version := re.search(r'version "(\d+)', banner)) and int(version[1]) >= 17)


def _find(name):
    found = shutil.which(name, path=TOOLS / name / "bin") or shutil.which(name)
    return found if found and _is_usable(found) else None


@cache
def _obtain(name):
    conda_package, debian_package = PACKAGES[name]
    conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if not _find(name) and conda and conda_package:
        _succeeds(
            conda,
            "create",
            "-y",
            "-p",
            TOOLS / name,
            "--override-channels",
            "-c",
            "conda-forge",
            conda_package,
        )
    if not _find(name) and shutil.which("apt-get") and os.geteuid() == 0 and _succeeds("apt-get", "update"):
        _succeeds("apt-get", "install", "-y", "--no-install-recommends", debian_package)
    return _find(name)


def program(name):
    if not (path := _obtain(name)):
        raise ToolMissing(f"{name} is not installed, and could not be had from conda-forge or Debian")
    return path


def kafka_jars():
    java, folder = program("java"), TOOLS / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:8]}"
    if not folder.is_dir():
        partial = folder.with_suffix(".partial")
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"
        path = os.pathsep.join([str(Path(java).parent), os.environ["PATH"]])
        command = program("mvn"), "-q", "-B", "-f", POM, goal, f"-DoutputDirectory={partial}"
        if not _succeeds(*command, env=os.environ | {"PATH": path}):
            raise ToolMissing("Maven could not fetch Apache Kafka's jars")
        partial.rename(folder)
    return folder


if __name__ == "__main__":
    for obtain, tests in [
        (kafka_jars, "tests/integration and tests/recovery"),
        (lambda: program("redis-server"), "tests/integration, tests/recovery and the state store's tests"),
        (lambda: program("valkey-server"), "the state store's tests on Valkey"),
        (lambda: program("chromium"), "the keystroke snippet's tests"),
    ]:
        try:
            print(f"using {obtain()}")
        except ToolMissing as missing:
            print(f"{missing}: {tests} will be skipped")
