"""The code on the manual's pages about tuning, the probe and the DQN."""

import re
from pathlib import Path

import pytest

import toy_tuning as toy

ROOT = Path(__file__).parents[2]


def blocks(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize(
    ("page", "example"),
    [("tuning.md", "tune_your_own.py"), ("probe.md", "probe_robot.py"), ("dqn.md", "fast_dqn.py")],
)
def test_a_page_opens_with_lines_of_an_example_that_other_tests_run(page, example):
    lines = map(str.strip, (ROOT / "examples" / example).read_text(encoding="utf-8").splitlines())
    assert all(line.strip() in lines for line in blocks(page)[0].splitlines())  # in their order


def test_the_other_code_runs_and_the_added_searcher_spends_its_budget():
    names = {}
    for page in ("tuning.md", "probe.md", "dqn.md"):
        for block in blocks(page)[1:]:
            exec(block, names)
    search = names["HaltonSearch"]("loss", "min", max_epochs=toy.EPOCHS, budget_epochs=80)
    assert len({config["rate"] for config, *_ in toy.steps(search)}) == 80 // toy.EPOCHS
