"""Tocsin as users install it: outside the checkout, with no extras."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.traffic import office, write_log

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a fresh commit, so that uncommitted changes are tested too."""
    copy = tmp_path_factory.mktemp("repository") / "tocsin"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".git", ".venv", ".tools", ".*_cache"))
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"
    for command in (["init"], ["add", "."], ["commit", "--message", "Test"]):
        run(*git, *command, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder, cwd=folder)
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_install_scans_with_the_shipped_model(repository, environment, tmp_path, source):
    target = f"git+file://{repository}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, repository, cwd=tmp_path)
        (target,) = tmp_path.glob("*.whl")
    # The package's own metadata picks the dependencies; the pins only choose their versions.
    pins = [line.rstrip("\\") for line in (ROOT / "requirements.txt").read_text().splitlines() if "==" in line]
    (tmp_path / "pins.txt").write_text("\n".join(pins))
    run(environment / "pip", "uninstall", "--yes", "tocsin", cwd=tmp_path)
    run(environment / "pip", "install", "--no-compile", "--constraint", "pins.txt", target, cwd=tmp_path)

    log = write_log(tmp_path / "conn.log", office())
    findings = map(json.loads, run(environment / "tocsin", "scan", log, "-o", "findings", cwd=tmp_path).splitlines())
    assert {one["rule"] for one in findings} == {
        "port_scan",
        "probed_host",
        "failed_retries",
        "flood",
        "flow_model",
        "beacon",
        "exfiltration",
    }
    assert "was flooded by" in run(environment / "tocsin", "demo", cwd=tmp_path)

    assert "kdd@shipped: sound" in run(environment / "tocsin", "models", "verify", cwd=tmp_path)
    assert run(environment / "python", "-c", "import tocsin.training.promotion", cwd=tmp_path) == ""
    services = "import tocsin.apps.launch as l, tocsin.config as c, tocsin.adapters.sql as s; "
    run(
        environment / "python",
        "-c",
        services + "l._openers('all', c.Settings()); s.connect(c.IncidentSettings())",
        cwd=tmp_path,
    )
    training = subprocess.run(
        [environment / "tocsin", "train", "--data", ".", "--out", "."], capture_output=True, cwd=tmp_path
    )
    assert (training.returncode, b"needs the train extra" in training.stderr) == (2, True)
