"""A trained policy that a robot's control loop can call."""

import os
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

import numpy as np

from qsteer.agents.probe.path_rules import checked_rules
from qsteer.agents.probe.policies import (
    POLICIES,
    dqn_policy,
    fitted_policy,
    network_path,
    population_path,
)
from qsteer.agents.probe.population import chest_of
from qsteer.agents.probe.search import Found, Measure, Policy, Position, Search
from qsteer.envs.chest import Chest
from qsteer.errors import InputError, unknown
from qsteer.formats.grids import load_grids, read_grids
from qsteer.formats.locations import location
from qsteer.formats.network_file import present, read_header


class Navigator:
    """Steers an ultrasound probe to the cell where a detector is most confident.

    This is research software, tested on simulated grids only. It is no medical device, and knows
    nothing of contact force or collisions.

    A search moves one cell at a time, stays on the grid, makes at most `max_moves` moves and always
    ends. Positions are in mm: x toward the subject's left and y toward the head.
    """

    def __init__(self, policy: Policy, chest: Chest) -> None:
        self.policy, self.chest = policy, chest
        # Compiles or loads the kernels now, and not while a probe waits on someone's chest.
        self.search(lambda x, y: 0.1, max_moves=2)

    @classmethod
    def load(
        cls,
        run: str | os.PathLike[str],
        policy: str = "memory",
        *,
        seed: int | None = None,
        rules: str | None = None,
    ) -> Self:
        """A policy from the folder of `qsteer run probe`; only its models/ folder is read.

        `seed` picks one of the run's seeds, by default the first. `rules` replaces dqn's own.
        """
        folder = location(run)
        if policy not in POLICIES:
            raise unknown("policy", str(policy), POLICIES)
        try:
            header = read_header(present(population_path(folder), "qsteer run probe"))
            subjects, seeds = load_grids(population_path(folder)), header["seeds"]
            if seed is not None and seed not in seeds:
                raise InputError(f"The run in {folder} has no seed {seed!r}. Choose from: {seeds}.")
            seed = seeds[0] if seed is None else seed
            chosen: Policy
            if policy == "dqn":
                path = present(network_path(folder, seed), "a run with dqn among its methods")
                chosen = dqn_policy(
                    path, checked_rules(header["rules"] if rules is None else rules)
                )
            else:
                chosen = fitted_policy(policy, subjects, seed, header["noise"], header["doubt"])
        except (KeyError, TypeError) as error:
            raise InputError(f"The models in {folder} are not a probe run's ({error}).") from None
        return cls(chosen, chest_of(subjects))

    @classmethod
    def from_table(cls, data: str | os.PathLike[str], policy: str = "memory") -> Self:
        """Any policy but dqn, straight from all the subjects of a table, with no run or test."""
        known = [name for name in POLICIES if name != "dqn"]
        if policy not in known:
            raise unknown("policy without a run", str(policy), known)
        subjects = read_grids(Path(data).expanduser())
        return cls(fitted_policy(policy, subjects), chest_of(subjects))

    def search(
        self,
        measure: Measure,
        max_moves: int = 40,
        *,
        start: Position | None = None,
        blocked: Iterable[Position] = (),
    ) -> Found:
        """Calls `measure(x, y)` at the start and after each move, and answers with the best cell.

        `measure` moves the probe there and returns a confidence from 0 to 1, or those of several
        frames, of which the median counts. Anything else raises `InputError` at once. `start`
        replaces the policy's own. The cells at the `blocked` positions are never entered.
        """
        if isinstance(max_moves, bool) or not isinstance(max_moves, Integral) or max_moves < 0:
            raise InputError(f"max_moves cannot be {max_moves!r:.40}. Give a whole number from 0.")
        if not callable(measure):
            raise InputError("measure must be a function of x and y that returns a confidence.")
        cells = list(blocked) if isinstance(blocked, Iterable) else [blocked]
        if any(isinstance(cell, Real | None) for cell in cells):
            raise InputError("blocked must be a list of positions, as in [(10, 20), (10, 25)].")
        enterable = self.chest.open.copy()
        enterable[[self._cell(position, "blocked") for position in cells]] = False
        if not enterable.any():
            raise InputError("Every cell is blocked. Leave at least one open.")
        chest = replace(self.chest, open=enterable)
        first = chest.nearest(self.policy.start) if start is None else self._cell(start, "start")
        if not enterable[first]:
            raise InputError(f"The start {start} is blocked or was never measured. Choose another.")
        search = Search(chest, measure, first, int(max_moves))
        return search.found(self.policy.run(search))

    def _cell(self, position: Any, name: str) -> int:
        """The cell that holds a position."""
        x, y = self.chest.x, self.chest.y
        try:
            pair = np.asarray(position, float).reshape(2)
        except (TypeError, ValueError):
            pair = np.full(2, np.nan)
        cells_off = (np.abs(self.chest.positions - pair) / [x[1] - x[0], y[1] - y[0]]).max(axis=1)
        if not cells_off.min() <= 0.51:
            raise InputError(
                f"{name} has {position!r:.60}, which is not on the grid. Give (x, y) in mm, with x "
                f"from {x[0]:g} to {x[-1]:g} and y from {y[0]:g} to {y[-1]:g}."
            )
        return int(cells_off.argmin())
