"""What a peer is asked to read, and how it reports back."""

import json
import os
from collections import Counter

_JOB = json.loads(os.environ["JOB"])
BROKER: str = _JOB["broker"]
TOPIC: str = _JOB["topic"]
PREFIX: str = _JOB["prefix"]
FINDINGS_TOPIC = f"{PREFIX}.findings"

found: Counter[str] = Counter()
_left = 2 * _JOB["flows"]


def done(flows: int) -> None:
    """Count flows that a view has finished. After the last, exit without paying for a final checkpoint."""
    global _left
    _left -= flows
    if _left <= 0:
        print(json.dumps(found), flush=True)
        os._exit(0)
