import gzip
import json

import pytest

from tests.traffic import flow
from tocsin.formats import files
from tocsin.formats.files import LogFile

RECORDS = [json.loads(flow(at, note='a "quoted" }, {brace\\')) for at in range(40)]
LINES = "\n".join(map(json.dumps, RECORDS))


@pytest.fixture(params=[61, 1 << 20], ids=["small chunks", "one chunk"])
def cut(request, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", request.param)

    def cut(content, limit=2000):
        (tmp_path / "log").write_bytes(content)
        cut.file = LogFile(tmp_path / "log", limit)
        chunks = cut.file.chunks()
        return [pair for chunk in chunks for pair in zip(chunk.lines.tolist(), chunk.records, strict=True)]

    return cut


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize(
    "text",
    [
        LINES,
        LINES + "\n",
        "\ufeff" + LINES.replace("\n", "\r\n"),
        LINES.replace("\n", "\r"),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2).replace("\n", "\r\n"),
        "\n[\n" + LINES.replace("\n", ",\n") + "\n]\n",
        "\n".join(json.dumps(record, indent="\t") for record in RECORDS),
    ],
    ids=["lines", "final newline", "windows", "cr", "array", "indented", "array of lines", "documents"],
)
def test_every_layout_gives_the_same_records(cut, text, pack):
    assert [json.loads(record) for _, record in cut(pack(text.encode()))] == RECORDS


def test_records_know_their_line(cut):
    assert cut(b"a\r\n\r\nb") == [(1, b"a"), (2, b""), (3, b"b")]
    assert [line for line, _ in cut(json.dumps([{"a": 1}, {"b": [2]}, {}], indent=1).encode())] == [2, 5, 10]


def test_broken_object_in_a_document_costs_only_itself(cut):
    records = cut(json.dumps(RECORDS, indent=2).replace("\n  },", ",", 1).encode())
    assert [json.loads(record) for _, record in records[1:]] == RECORDS[1:]


def test_broken_first_line_does_not_swallow_the_rest(cut):
    assert len(cut(b'{"time": 1,\n' + LINES.encode())) == 41


def test_endless_line_is_cut_short_but_stays_over_the_limit(cut):
    (_, long), after = cut(b"x" * 3_000_000 + b"\nnext", limit=2000)
    assert 2000 < len(long) < 2 * files.CHUNK_BYTES + 2001
    assert after == (2, b"next")


def test_truncated_gzip_gives_what_it_has_and_says_so(cut):
    records = cut(gzip.compress(LINES.encode(), compresslevel=0)[:-400])
    assert [json.loads(record) for _, record in records[:35]] == RECORDS[:35]
    assert "damaged gzip file" in cut.file.damage


def test_utf16_is_named(cut):
    assert cut(LINES.encode("utf-16")) == []
    assert "save it as UTF-8" in cut.file.damage
