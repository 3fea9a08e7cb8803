import re

import pytest
import typer
import yaml

from tests.reference import DOCS, pages
from tocsin.cli import app
from tocsin.config import Settings
from tocsin.config.base import Rule

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


def test_generated_tables_are_current():
    for path, text in pages().items():
        assert path.read_text() == text, "run: python -m tests.reference"


def test_every_rule_and_command_is_described():
    rules = {
        name
        for section in (Settings().network, Settings().logins, Settings().clicks, Settings().vitals)
        for name, rule in section
        if isinstance(rule, Rule)
    }
    text = "".join((DOCS / f"{page}.md").read_text() for page in ("rules", "logins", "clicks", "vitals"))
    assert set(re.findall(r"^\| `(\w+)` \|", text, re.MULTILINE)) == rules
    described = re.findall(r"^\| `tocsin (\w+)", (DOCS / "commands.md").read_text(), re.MULTILINE)
    assert set(described) == set(typer.main.get_command(app).commands)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_example_settings_load(page):
    text = page.read_text()
    assert [link for link in re.findall(r"\]\(([^)#:]+)[)#]", text) if not (page.parent / link).exists()] == []
    for example in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL):
        Settings(**yaml.safe_load(example))
