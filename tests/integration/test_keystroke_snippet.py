"""deploy/producers/keystrokes.js in Chromium. Key events carry their own times, so the timings are exact."""

import json
import os
import time
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from tests.servers.tools import ToolMissing, program
from tocsin.cli import app

SNIPPET = Path(__file__).parents[2] / "deploy/producers/keystrokes.js"
FORM = """
<form onsubmit="window.sent = Object.fromEntries(new FormData(this)); return false">
  <input name="user"> <input type="password" name="password" data-keystrokes="keystrokes">
  <input type="hidden" name="keystrokes"> <button>Log in</button>
</form>"""
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
TEXTS = {"Enter": "\r", "Shift": "", "Tab": ""}


@pytest.fixture(scope="module")
def browser():
    try:
        chromium = program("chromium")
    except ToolMissing as missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(missing))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    page = browser.new_page()
    page.set_content(FORM)
    page.add_script_tag(path=SNIPPET)
    page.focus("[name=password]")
    yield page
    page.close()


def play(page, *presses):
    """Each press is a key, and the milliseconds at which it goes down and up."""
    # The presses lie in the past, as they do when a busy page hears of them late.
    last = max(up for _, _, up in presses) / 1000
    page.wait_for_function("ms => performance.now() > ms", arg=last * 1000 + 50)
    session, start = page.context.new_cdp_session(page), time.time() - last
    events = [(down, "keyDown", key) for key, down, _ in presses] + [(up, "keyUp", key) for key, _, up in presses]
    for at, kind, key in sorted(events):
        event = {"type": kind, "key": key, "code": key if key in TEXTS else f"Key{key.upper()}"}
        event["windowsVirtualKeyCode"] = 9 if key == "Tab" else 0
        text = TEXTS.get(key, key) if kind == "keyDown" else ""
        session.send("Input.dispatchKeyEvent", event | {"text": text, "timestamp": start + at / 1000})


def sent(page):
    if not page.evaluate("window.sent"):
        page.click("button")
    timings = page.evaluate("window.sent.keystrokes")
    return json.loads(timings) if timings else None


def test_each_character_but_the_last_gives_hold_and_both_flights(page):
    play(page, ("a", 0, 80), ("b", 200, 290), ("c", 350, 420))
    assert sent(page) == pytest.approx([80, 200, 120, 90, 150, 60], abs=1)


def test_rollover_gives_a_negative_flight_and_shift_gives_nothing(page):
    play(page, ("Shift", 0, 150), ("A", 100, 260), ("b", 200, 250), ("c", 400, 470))
    assert sent(page) == pytest.approx([160, 100, -60, 50, 200, 150], abs=1)


def test_enter_before_the_last_keys_are_up_keeps_the_layout(page):
    play(page, ("a", 0, 80), ("b", 200, 450), ("c", 300, 460), ("Enter", 400, 470))
    timings = sent(page)
    assert len(timings) == 6
    assert timings[:3] + timings[4:5] == pytest.approx([80, 200, 120, 100], abs=1)
    assert timings[3] >= 200


def test_key_that_goes_up_in_another_element_is_still_timed(page):
    play(page, ("a", 0, 300), ("b", 100, 150), ("Tab", 200, 250))
    assert page.evaluate("document.activeElement.tagName") == "BUTTON"
    assert sent(page) == pytest.approx([300, 100, -200], abs=1)


def _repeat(page):
    page.keyboard.down("x")
    page.keyboard.down("x")
    page.keyboard.up("x")


def _paste(page):
    page.fill("[name=user]", "x")
    for keys in ("Control+a", "Control+c", "Tab", "End", "Control+v"):
        page.keyboard.press(keys)
    assert page.input_value("[name=password]") == "abcx"


def _set(value, announced):
    script = (
        "(field, [value, announced]) => { field.value = value; if (announced) field.dispatchEvent(new Event('input')) }"
    )
    return lambda page: page.eval_on_selector("[name=password]", script, [value, announced])


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda page: [page.keyboard.press(key) for key in ("Backspace", "d")], id="correction"),
        pytest.param(lambda page: [page.keyboard.press(key) for key in ("ArrowLeft", "d")], id="insertion"),
        pytest.param(_repeat, id="auto-repeat"),
        pytest.param(_paste, id="paste"),
        pytest.param(_set("xyz", announced=True), id="autofill"),
        pytest.param(_set("longer", announced=False), id="script"),
        pytest.param(lambda page: page.fill("[name=password]", "secret"), id="inserted whole"),
    ],
)
def test_password_that_was_not_typed_straight_through_has_no_timings(page, spoil):
    page.keyboard.type("abc")
    assert page.input_value("[name=keystrokes]")
    spoil(page)
    assert sent(page) is None


@pytest.mark.parametrize("keys", [["Backspace", "Backspace"], ["Control+a"]])
def test_starting_over_is_timed_afresh(page, keys):
    for key in ["x", "y", *keys]:
        page.keyboard.press(key)
    play(page, ("a", 0, 80), ("b", 200, 290))
    assert sent(page) == pytest.approx([80, 200, 120], abs=1)


@pytest.mark.parametrize("with_key_events", [True, False])
def test_touch_keyboard_gives_the_same_layout_with_holds_of_zero(page, with_key_events):
    session, key = page.context.new_cdp_session(page), {"key": "Unidentified", "windowsVirtualKeyCode": 229}
    for character in "abcd":
        if with_key_events:
            session.send("Input.dispatchKeyEvent", key | {"type": "rawKeyDown"})
        page.keyboard.insert_text(character)
        if with_key_events:
            session.send("Input.dispatchKeyEvent", key | {"type": "keyUp"})
    timings = sent(page)
    assert timings[::3] == [0, 0, 0]
    assert timings[1::3] == timings[2::3]
    assert min(timings[1::3]) > 0


def test_composing_keyboard_is_timed_by_each_character_that_it_adds(page):
    session = page.context.new_cdp_session(page)
    for text in ("a", "ab", "abc"):
        session.send("Input.imeSetComposition", {"text": text, "selectionStart": len(text), "selectionEnd": len(text)})
    page.keyboard.insert_text("abc")
    assert len(sent(page)) == 6


def test_other_fields_are_not_timed(page):
    page.type("[name=user]", "alice")
    assert sent(page) is None


def test_longest_list_is_accepted_by_parse(page, tmp_path):
    page.keyboard.type("correct horse " * 7)
    timings = sent(page)
    login = {"type": "login", "time": 1700000000, "user": "alice", "outcome": "success", "keystrokes": timings}
    (tmp_path / "logins.json").write_text(json.dumps(login) + "\n")
    result = CliRunner().invoke(app, ["parse", str(tmp_path / "logins.json")])
    assert len(timings) == 255
    assert json.loads(result.stdout)["keystrokes"] == pytest.approx(timings, abs=0.01)
