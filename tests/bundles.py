"""Small labelled logs, and bundles made from them."""

import json
import random
from functools import cache

from tests.traffic import RECENTLY, write_log
from tocsin.config import Settings
from tocsin.formats import kdd
from tocsin.training.logs import examples_of, load_logs
from tocsin.training.pipeline import Plan, train
from tocsin.training.simulation import office_log


@cache
def labelled(seed, inverted=False):
    """Zeek JSON with a `label` key."""
    quiet = set(office_log(RECENTLY, hours=1, hosts=8, attacks=False, seed=seed))
    return [
        json.dumps(json.loads(line) | {"label": "Benign" if (line in quiet) != inverted else "Malicious"}).encode()
        for line in office_log(RECENTLY, hours=1, hosts=8, seed=seed)
    ]


def examples(folder, seeds=(1, 2, 3), inverted=False):
    paths = [write_log(folder / f"site{seed}.log", labelled(seed, inverted)) for seed in seeds]
    return examples_of(load_logs(paths, "label", None, Settings()), Settings())


def trained(folder, inverted=False, seed=0):
    folder.mkdir()
    return train(examples(folder, inverted=inverted), Plan(["boosting"], seed=seed), folder / "bundle")[0]


def kdd_lines(count, seed=0):
    """Made-up records whose class shows in a few columns."""
    pick, lines = random.Random(seed), []
    marks = {
        "normal": "logged_in",
        "neptune": "count",
        "satan": "rerror_rate",
        "guess_passwd": "hot",
        "perl": "num_root",
    }
    for label in pick.choices(list(marks), [8, 4, 1, 1, 1], k=count):
        values = {"protocol_type": "tcp", "service": "http", "flag": "SF", "src_bytes": pick.randrange(9999)}
        values[marks[label]] = 1 if label in ("normal", "satan") else pick.randrange(5, 99)
        lines.append(",".join([*(str(values.get(name, 0)) for name in kdd.COLUMNS), f"{label}."]).encode())
    return lines
