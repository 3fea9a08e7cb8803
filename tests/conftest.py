import os
from pathlib import Path

import pytest

from tests.servers.deployment import Deployment
from tests.servers.kafka import KafkaBroker
from tests.servers.redis import RedisServer
from tests.servers.tools import ToolMissing

# A developer's own settings must not reach the tests.
for variable in [name for name in os.environ if name.startswith("TOCSIN_") and name != "TOCSIN_DATA"]:
    del os.environ[variable]
# Tests already run side by side, and threads that spin while they wait would slow them all.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("TOCSIN_DATA"):
        pytest.skip("TOCSIN_DATA is not set, so the public captures are not at hand")
    return Path(os.environ["TOCSIN_DATA"]).resolve()


@pytest.fixture(scope="session")
def start_server(tmp_path_factory):
    started = []

    def start(kind, *arguments):
        try:
            started.append(kind(tmp_path_factory.mktemp("server"), *arguments))
        except ToolMissing as missing:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(missing))
        return started[-1]

    yield start
    for server in started:
        server.kill()


@pytest.fixture(scope="session")
def kafka(start_server):
    return start_server(KafkaBroker)


@pytest.fixture
def redis(start_server):
    server = start_server(RedisServer)
    yield server
    server.kill()


@pytest.fixture
def deployment(kafka, redis, tmp_path):
    quick = {"session_timeout_seconds": 3, "timeout_seconds": 5}
    deployment = Deployment(kafka, redis, tmp_path, kafka=quick)
    deployment.create_topics()
    yield deployment
    deployment.close()
