"""The paper's policy: a DQN's action values, turned into a path by three rules."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from qsteer.agents.dqn.network import QNetwork
from qsteer.agents.probe.search import Position, Search
from qsteer.envs.chest import STOP
from qsteer.errors import InputError

RULES = "ABC"


def checked_rules(rules: object) -> str:
    """Letters of rules, from a word such as "ac" or a list; "" or "none" for no rule."""
    letters = "".join(map(str, rules)) if isinstance(rules, list | tuple) else str(rules)
    letters = "" if letters.lower() == "none" else letters.upper()
    if set(letters) - set(RULES):
        raise InputError(f"The path rules cannot be {rules!r:.40}. Give some of ABC, or none.")
    return "".join(rule for rule in RULES if rule in letters)


@dataclass(frozen=True)
class DqnPolicy:
    """`rules` holds the letters of those that apply.

    A: in a cell visited before, take the best action not yet taken from it. With none left, end.
    B: on stopping at a confidence of 0, go back to the best cell so far and continue from there.
       If every reading was 0, take the best move instead.
    C: answer with the best cell of the whole path. Without it, the answer is the last cell.
    """

    network: QNetwork
    start: Position
    rules: str = RULES

    def run(self, search: Search) -> int:
        untried = defaultdict[int, np.ndarray](lambda: np.ones(STOP + 1, bool))
        while search.moves_left:
            here, reading = search.here, search.readings[-1]
            allowed = np.append(search.chest.neighbours[here] >= 0, True) & untried[here]
            going_back = "B" in self.rules and reading == 0
            if going_back and (search.best == here or not max(search.readings)):
                allowed[STOP] = False
            if not allowed.any():
                break
            action = self.network.values(search.chest.state(here, reading), allowed).argmax()
            untried[here][action] = "A" not in self.rules
            if action != STOP:
                search.move(search.chest.neighbours[here, action])
            elif going_back:
                search.travel(search.best)
            else:
                break
        return search.best if "C" in self.rules else search.here
