import gzip
import json
import os
import pty
import subprocess
import sys

import pytest

from tests.servers.deployment import TOCSIN
from tests.servers.processes import free_port
from tests.traffic import flow, login, office, staff, write_log
from tests.ward import apart, readings, steady


def tocsin(*arguments, **options):
    result = subprocess.run([*TOCSIN, *map(str, arguments)], capture_output=True, **options)
    assert b"Traceback" not in result.stderr
    return result.returncode, result.stdout.decode(), result.stderr.decode()


def test_demo_finds_each_planted_attack():
    status, output, _ = tocsin("demo", "--output", "incidents")
    incidents = {one["subject"]: one for one in map(json.loads, output.splitlines())}
    assert status == 0
    assert {subject: (one["severity"], set(one["rules"]) - {"flow_model"}) for subject, one in incidents.items()} == {
        "ip:10.0.1.23": ("medium", {"port_scan"}),
        "ip:10.0.2.66": ("high", {"failed_retries", "flood"}),
        "ip:10.0.2.91": ("medium", {"beacon", "exfiltration"}),
        "target_ip:10.0.9.10": ("low", {"probed_host"}),
    }


def test_scores_are_one_line_for_each_accepted_event_in_order():
    log = b"\n".join([b"junk", *office()])
    status, output, errors = tocsin("scan", "-", "--output", "scores", input=gzip.compress(log))
    lines = [json.loads(line) for line in output.splitlines()]
    assert status == 0
    assert [line["index"] for line in lines] == list(range(len(office())))
    assert all(0 <= line["scores"]["flow"] <= 1 for line in lines)
    flagged = [json.loads(office()[line["index"]]) for line in lines if line["flagged"]]
    assert {one["id.orig_h"] for one in flagged if one["id.resp_h"] != "10.0.9.10"} == {
        "10.0.1.23",
        "10.0.2.66",
        "10.0.2.91",
    }
    assert errors.endswith(f"{len(lines) + 1} records read: {len(lines)} accepted, 0 ignored, 1 rejected\n")


def test_parse_explains_each_skipped_line_and_its_output_reads_back(tmp_path):
    log = write_log(tmp_path / "conn.log", [*office()[:99], b"# note", flow(port=93145)])
    status, output, errors = tocsin("parse", log)
    assert status == 0
    assert errors.splitlines() == [
        f"{log} line 100: ignored: a comment or header line",
        f"{log} line 101: rejected: dst_port is 93145, but a port is a whole number from 0 to 65535",
        "101 records read: 99 accepted, 1 ignored, 1 rejected",
    ]
    assert tocsin("parse", "-", input=output.encode())[1] == output


@pytest.mark.parametrize(
    ("content", "status", "message"),
    [
        (b"", 2, "it is empty"),
        (b"# title\nhello\n", 2, "line 2: the line is in none of the formats"),
        (b"time,src_ip,dst_ip,protocol\nnoon,10.0.0.1,10.0.0.2,tcp", 2, 'line 2: time is "noon"'),
        (b"PK\x03\x04", 2, "a zip archive"),
        (gzip.compress(b"\n".join([flow()] * 9))[:-4], 2, "damaged gzip"),
        (b"time,src_ip,dst_ip,protocol\n", 0, "0 accepted, 1 ignored"),
        (b'{"ts": 1, "_path": "dns"}', 0, "no event was read, so nothing was checked"),
    ],
)
def test_exit_status_says_whether_the_input_was_usable(content, status, message):
    result = tocsin("parse", "-", input=content)
    assert result[0] == status
    assert message in result[2]


def test_unusable_input_gives_no_all_clear(tmp_path):
    junk, good = write_log(tmp_path / "junk", [b"hello"]), write_log(tmp_path / "good", [flow()])
    assert tocsin("scan", junk)[:2] == (2, "")
    status, output, errors = tocsin("scan", junk, good)
    assert (status, output) == (0, "No incidents.\n")
    assert f"warning: no record of {junk} could be read" in errors


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["scan", "absent.log"], 2, "cannot read absent.log"),
        (["scan", "."], 2, "is a folder"),
        (["scan", "-", "--format", "pcap"], 2, "no format 'pcap'"),
        (["scan", "-", "--config", "absent.yaml"], 2, "cannot read the settings file"),
        (["models", "rollback"], 2, "no earlier flow bundle"),
        (["incidents"], 2, "there is no database at"),
        (["topics"], 1, "kafka.bootstrap_servers"),
    ],
)
def test_mistakes_get_a_message(tmp_path, arguments, status, message):
    nowhere = {
        "TOCSIN_KAFKA__BOOTSTRAP_SERVERS": f"127.0.0.1:{free_port()}",
        "TOCSIN_KAFKA__TIMEOUT_SECONDS": "1",
    }
    result = tocsin(*arguments, cwd=tmp_path, input=b"", env=os.environ | nowhere)
    assert result[0] == status
    assert message in result[2]


def test_progress_bar_shows_on_a_terminal(tmp_path):
    controller, terminal = pty.openpty()
    command = [*TOCSIN, "scan", write_log(tmp_path / "conn.log", office())]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | {"TERM": "xterm"}):
        shown = b""
        while b"records read" not in shown:
            shown += os.read(controller, 65536)
    os.close(controller)
    os.close(terminal)
    assert b"100%" in shown


def test_closed_pipe_ends_the_command_quietly(tmp_path):
    command = [*TOCSIN, "parse", write_log(tmp_path / "conn.log", office())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_scan_loads_no_client_of_a_server(tmp_path):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "tocsin",
        "scan",
        write_log(tmp_path / "conn.log", [flow()]),
    ]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "onnxruntime" in loaded
    assert not loaded & {"kafka", "confluent_kafka", "redis", "grpc", "faust", "sqlalchemy", "sklearn"}


def test_streams_of_one_file_come_out_in_its_order(tmp_path):
    log = write_log(tmp_path / "mixed.log", [login(at) if at % 3 else flow(at) for at in range(12)])
    kinds = [json.loads(line)["type"] for line in tocsin("parse", log)[1].splitlines()]
    scores = [list(json.loads(line)["scores"]) for line in tocsin("scan", log, "--output", "scores")[1].splitlines()]
    assert kinds == ["flow", "login", "login"] * 4
    assert scores == [["flow"], [], []] * 2 + [["flow"], [], ["login"], ["flow"], ["login"], ["login"]]


def test_preset_yields_to_a_setting_and_an_unknown_one_is_refused(tmp_path):
    log = write_log(tmp_path / "logins.log", [login(at, "failure") for at in range(3)])
    medium = os.environ | {"TOCSIN_LOGINS__FAILED_LOGINS__SEVERITY": "medium"}
    assert '"severity":"high"' in tocsin("scan", log, "--preset", "banking", "-o", "findings")[1]
    assert '"severity":"medium"' in tocsin("scan", log, "--preset", "banking", "-o", "findings", env=medium)[1]
    status, _, errors = tocsin("scan", log, "--preset", "bank")
    assert (status, "preset: Input should be 'banking'" in errors) == (2, True)


def test_export_that_lists_the_newest_first_gives_the_same_results(tmp_path):
    lines = staff()[:-24]
    pages = [write_log(tmp_path / f"{at}.json", lines[::-1][at : at + 2000]) for at in range(0, len(lines), 2000)]
    forwards = write_log(tmp_path / "all.json", lines)

    def results(output, key, *files):
        return [json.loads(line)[key] for line in tocsin("scan", *files, "-o", output)[1].splitlines()]

    assert sorted(results("findings", "id", *pages)) == sorted(results("findings", "id", forwards)) != []
    assert results("scores", "scores", *pages) == results("scores", "scores", forwards)[::-1]


def test_readings_in_a_file_for_each_channel_give_the_same_results_as_in_order(tmp_path):
    values = steady(220)
    values[150:, 5:] *= 0.6
    lines = [line for line in apart(readings(values)) if b"mean_pressure" not in line]
    files = [write_log(tmp_path / f"{at}.json", lines[at::7][:: -1 if at % 2 else 1]) for at in range(7)]
    ordered = tocsin("scan", write_log(tmp_path / "all.json", lines), "-o", "scores")[1].splitlines()
    grouped = tocsin("scan", *files, "-o", "scores")[1].splitlines()
    expected = [line for at in range(7) for line in ordered[at::7][:: -1 if at % 2 else 1]]
    assert [json.loads(line)["scores"] for line in grouped] == [json.loads(line)["scores"] for line in expected]
    assert "hypotension" in tocsin("scan", *files, "-o", "findings")[1]


@pytest.mark.parametrize(("column", "time", "warns"), [("t_s", 0, False), ("time", 45688.5, True)])
def test_elapsed_time_is_not_taken_for_a_spreadsheets_date(column, time, warns):
    errors = tocsin("parse", "-", input=f"{column},HR,SpO2\n{time},70,97\n45689,70,97\n".encode())[2]
    assert ("dated 1970" in errors) == warns
