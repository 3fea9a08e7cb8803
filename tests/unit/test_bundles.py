import json
import shutil

import pytest

from tocsin.detectors.network import SOURCE
from tocsin.engine.bundles import SHIPPED, Bundle
from tocsin.errors import TocsinError


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sha256": "0"}, "does not match the checksum"),
        ({"format_version": 2}, "format is version 2"),
        ({"features": ["shoe_size"]}, "no feature shoe_size"),
        ({"features": ["duration"]}, "takes 13 features"),
        ({"threshold": "high"}, "threshold"),
    ],
)
def test_unsound_bundle_is_refused(tmp_path, change, message):
    folder = shutil.copytree(SHIPPED / "flow", tmp_path / "flow")
    (folder / "manifest.json").write_text(
        json.dumps(json.loads((folder / "manifest.json").read_text()) | change)
    )
    with pytest.raises(TocsinError, match=message):
        Bundle(folder, SOURCE)
