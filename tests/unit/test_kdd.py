import gzip
import json

import pytest

from tests.bundles import kdd_lines
from tests.traffic import flow, read, write_log
from tests.unit.test_cli import tocsin
from tocsin.formats import kdd


def test_records_are_read_with_or_without_label_header_and_holes():
    line = kdd_lines(1)[0]
    bare = line.rpartition(b",")[0]
    rows, skips = kdd.read(
        [",".join(kdd.COLUMNS).encode(), line, bare, line + b",21", b"?" + bare[1:], b"x" + bare, b"1,tcp"]
    )
    whole, unlabelled, with_difficulty, holed = kdd.to_records(rows)
    assert (whole["service"], whole["duration"], with_difficulty) == ("http", 0, whole)
    assert (whole.keys() - unlabelled.keys(), unlabelled.keys() - holed.keys()) == ({"label"}, {"duration"})
    assert [(skip.position, skip.rejected) for skip in skips] == [(0, False), (5, True), (6, True)]
    assert 'duration is "x0"' in str(skips[1].cause)


@pytest.mark.parametrize("separator", [b";", b"\t", b", "])
def test_other_separators_give_the_same_record(separator):
    (line,) = kdd_lines(1)
    assert kdd.is_kdd(other := line.replace(b",", separator))
    assert kdd.read([other])[0].tobytes() == kdd.read([line])[0].tobytes()


def test_comma_within_a_number_shifts_no_column():
    cells = kdd_lines(1)[0].split(b",")
    rows, (skip,) = kdd.read([b",".join([*cells[:4], b'"8,376"', *cells[5:]])])
    assert (len(rows), 'src_bytes is "8,376"' in str(skip.cause)) == (0, True)


def test_only_kdd_records_meet_the_kdd_model(tmp_path):
    files = write_log(tmp_path / "kdd", kdd_lines(3)), write_log(tmp_path / "flows", [flow()])
    lines = [json.loads(line) for line in tocsin("scan", *files, "--output", "scores")[1].splitlines()]
    assert [(list(line["scores"]), line.get("class") in kdd.CLASSES) for line in lines] == [(["kdd"], True)] * 3 + [
        (["flow"], False)
    ]
    assert [skip.rejected for skip in read(kdd_lines(2)).skips] == [False, False]


def test_shipped_model_sorts_real_records_into_the_five_classes(data, tmp_path):
    lines = gzip.decompress((data / "network/kdd99/corrected.gz").read_bytes()).splitlines()[::20]
    output = tocsin("scan", write_log(tmp_path / "kdd", lines), "--output", "scores")[1]
    called = [json.loads(line)["class"] for line in output.splitlines()]
    truth = [kdd.CLASS_OF_LABEL[line.decode().rpartition(",")[2].rstrip(".")] for line in lines]
    assert sum(map(str.__eq__, called, truth)) / len(truth) > 0.9
    assert "KDD class" in tocsin("scan", tmp_path / "kdd")[1]
