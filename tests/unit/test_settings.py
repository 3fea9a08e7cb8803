import pytest

from tocsin.config import Settings
from tocsin.errors import TocsinError


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "tocsin.yaml").write_text(text)
        return Settings.load(tmp_path / "tocsin.yaml")

    return load


def test_variables_override_the_file_one_setting_at_a_time(load, monkeypatch):
    monkeypatch.setenv("TOCSIN_NETWORK__FLOOD__FLOWS", "900")
    flood = load("webhook:\nnetwork:\n  flood: {flows: 100, window_seconds: 30}").network.flood
    assert (flood.flows, flood.window_seconds, flood.enabled) == (900, 30, True)


@pytest.mark.parametrize("spelling", ["10.0.0.0/8,fd00::/8", '["10.0.0.0/8", "fd00::/8"]'])
def test_lists_in_variables(monkeypatch, spelling):
    monkeypatch.setenv("TOCSIN_NETWORK__HOME_NETWORKS", spelling)
    assert list(map(str, Settings.load().network.home_networks)) == ["10.0.0.0/8", "fd00::/8"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("network: {flod: {}}", "network.flod: no such setting"),
        ("network: {port_scan: {targets: 99}}", "network.port_scan.targets: .* less than or equal to 32"),
        ("input: {timezone: Mars/Olympus}", "input.timezone"),
        ("input: {mappings: {mine: {fields: {time: t}}}}", "where to find src_ip, dst_ip, protocol"),
        ("network:\n\tflood: 1", "line 2 is not valid YAML"),
        ("- a list", "must hold sections"),
        ("_env_prefix: x", "no such setting"),
    ],
)
def test_mistakes_are_named(load, text, message):
    with pytest.raises(TocsinError, match=message):
        load(text)


def test_secrets_stay_out_of_messages(load):
    assert "s3cret" not in repr(load("redis: {url: 'redis://:s3cret@h'}\nwebhook: {url: 'http://h/s3cret'}"))
    with pytest.raises(TocsinError, match=r"webhook\.url") as caught:
        load("webhook: {url: 'h/s3cret'}")
    assert "s3cret" not in str(caught.value)
