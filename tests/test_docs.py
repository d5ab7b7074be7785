import re
import shlex
from pathlib import Path

import pytest

from qsteer.experiments.launch import resolve
from qsteer.platform.toml_values import parse_overrides

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_no_merge_is_left_half_done(page):
    assert not re.search(r"^(<<<<<<<|>>>>>>>)", page.read_text(), re.M)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (file, anchor)


def test_every_run_command_names_a_real_experiment_and_real_settings():
    text = "\n".join(page.read_text() for page in PAGES).replace("\\\n", "")
    commands = re.findall(r"qsteer run ([a-z][a-z-]+)(?![\w./])((?: +'?[\w.]+=[^\s`]+)*)", text)
    assert len(commands) > 30
    for name, settings in commands:
        assert resolve(name, parse_overrides(shlex.split(settings)))
