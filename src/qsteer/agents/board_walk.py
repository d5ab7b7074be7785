"""DQMP and QL: Q-learning walks on the parameter board (Zhang et al., 2023).

Results and the choices that the paper leaves open are in docs/dqmp.md.

A walk moves on a lattice whose spacing is 1% of the parameters where it was laid. When the best
move is to stay, the walk lays a finer one. It also lays a new one every few moves, so that the step
keeps up with the parameters. Each lattice has its own Q-table.
"""

from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from qsteer.arrays import BoolArray, FloatArray, IntArray
from qsteer.envs.board import (
    GLOBAL_WEIGHT,
    Board,
    data_reward,
    immediate_reward,
    moves,
    peak,
    step_size,
)
from qsteer.models.kernel_call import Kernel, call
from qsteer.settings import Settings
from qsteer.solver.compiled import copy, inner, outer

LEARNING_RATE, DISCOUNT = 0.6, 0.5
MOVES_PER_LATTICE = 16
SHRINK = 0.5
SMALL_ERROR = 1e-10
_VALUES_PER_GROUP = 2**24

# R_g (r, 3^k) for the moves from each of theta (r, k), which is a guess for the curve of that index.
HiddenReward = Callable[[FloatArray, IntArray], FloatArray]


class WalkSettings(Settings):
    lookahead: Annotated[int, Field(ge=1)] | Literal["all"] = 4
    """From how many of the best moves to look one move further. The paper's is "all"."""
    max_steps: int = Field(200, ge=1)
    """The iteration limit."""
    shrinks: int = Field(8, ge=0, le=40)
    """How often the step may be halved. The walk ends when the best move is to stay once more."""


class Walk(NamedTuple):
    theta: FloatArray  # (n, k): the answers
    steps: IntArray  # (n,)
    moves: IntArray  # (n, max_steps): the index of each move taken, then −1


class _Rules(NamedTuple):
    low: FloatArray
    high: FloatArray
    floor: FloatArray
    moves: IntArray
    spread: IntArray  # where each move lands in a lattice 5 wide, counted from its middle
    least_scale: float
    guided: bool


class _Walkers(NamedTuple):
    """The state of n walks, each looking ahead from b moves."""

    y: FloatArray
    peak: FloatArray
    origin: FloatArray  # (n, k): of the lattice
    spacing: FloatArray  # (n, k)
    scale: FloatArray  # (n,): the spacing as a share of a full step
    position: IntArray  # (n, k), on the lattice
    age: IntArray  # (n,): moves made on this lattice
    visited: IntArray  # (n, MOVES_PER_LATTICE, k): where each was made from
    q: FloatArray  # (n, MOVES_PER_LATTICE, b): the Q-values there
    hidden: FloatArray  # (n, 3^k): R_g of the moves from here
    candidates: IntArray  # (n, b): the moves to look ahead from, then −1
    rewards: FloatArray  # (n, b): their immediate rewards
    answer: FloatArray  # (n, k)
    answer_error: FloatArray
    done: BoolArray


def walk(
    board: Board,
    y: FloatArray,
    start: FloatArray,
    settings: WalkSettings,
    hidden_reward: HiddenReward | None = None,
) -> Walk:
    """Walks from `start` (n, k) for the curves `y` (n, m): DQMP with a `hidden_reward`, else QL.

    QL answers with the closest fit that it passed. DQMP, which trades closeness for the hidden
    reward, answers with the point where it ended.
    """
    count = 3**board.k
    width = count if settings.lookahead == "all" else min(settings.lookahead, count)
    values = width * (count + board.points if hidden_reward else MOVES_PER_LATTICE) + count
    groups = np.array_split(
        np.arange(len(y)), np.clip(len(y) * values // _VALUES_PER_GROUP, 1, max(len(y), 1))
    )
    walks = [
        _walk_group(board, y, start, group, width, settings, hidden_reward) for group in groups
    ]
    return Walk(*map(np.concatenate, zip(*walks, strict=True)))


def _walk_group(
    board: Board,
    y: FloatArray,
    start: FloatArray,
    group: IntArray,
    width: int,
    settings: WalkSettings,
    hidden_reward: HiddenReward | None,
) -> Walk:
    """All the group's curves advance together, with one call for hidden rewards per step."""
    n, k, count = len(group), board.k, 3**board.k
    spread = moves(k) @ 5 ** np.arange(k)[::-1]
    least_scale = SHRINK**settings.shrinks
    rules = _Rules(
        board.low, board.high, board.floor, moves(k), spread, least_scale, bool(hidden_reward)
    )
    origin = np.clip(start[group], board.low, board.high)
    walkers = _Walkers(
        y=y[group],
        peak=peak(y[group]),
        origin=origin,
        spacing=step_size(origin, board.floor),
        scale=np.ones(n),
        position=np.zeros((n, k), int),
        age=np.zeros(n, int),
        visited=np.zeros((n, MOVES_PER_LATTICE, k), int),
        q=np.zeros((n, MOVES_PER_LATTICE, width)),
        hidden=hidden_reward(origin, group) if hidden_reward else np.zeros((n, count), np.float32),
        candidates=np.zeros((n, width), int),
        rewards=np.zeros((n, width)),
        answer=origin.copy(),
        answer_error=np.full(n, np.inf),
        done=np.zeros(n, bool),
    )
    near = board.model.kernel("errors", board.x, 3)
    # The moves after all moves land on only 5^k points, which one wider lattice scores.
    far = board.model.kernel("errors", board.x, 5) if width == count else near
    taken = np.full((n, settings.max_steps), -1, np.int16)
    ahead = np.zeros((1, 1, count), np.float32)
    for step in range(settings.max_steps):
        active = np.flatnonzero(~walkers.done)
        if not len(active):
            break
        reached = _choose_candidates(near, rules, walkers, active)
        if hidden_reward:
            ahead = hidden_reward(reached.reshape(-1, k), group[active].repeat(width))
            ahead = ahead.reshape(len(active), width, count)
        taken[active, step] = _update_and_move(far, rules, walkers, active, ahead)
    _choose_candidates(near, rules, walkers, np.arange(n))  # notes where the last move led
    return Walk(walkers.answer, (taken >= 0).sum(axis=1), taken)


@inner
def _value(rules: _Rules, walkers: _Walkers, i: int, j: int, offset: int) -> float:
    """Parameter j of walk i, `offset` steps from where it stands."""
    value = walkers.origin[i, j] + (walkers.position[i, j] + offset) * walkers.spacing[i, j]
    return float(min(max(value, rules.low[j]), rules.high[j]))


@inner
def _score(
    kernel: Kernel,
    rules: _Rules,
    walkers: _Walkers,
    i: int,
    move: int,
    axes: FloatArray,
    errors: FloatArray,
) -> None:
    """The errors over the lattice around the point that `move` leads to."""
    for j in range(axes.shape[0]):
        for column in range(axes.shape[1]):
            offset = rules.moves[move, j] + column - axes.shape[1] // 2
            axes[j, column] = _value(rules, walkers, i, j, offset)
    call(kernel, axes, walkers.y[i], errors)


@inner
def _to_visible(errors: FloatArray, curve_peak: float) -> None:
    for move in range(len(errors)):
        errors[move] = data_reward(errors[move] * (1.0 / curve_peak))


@inner
def _to_immediate(visible: FloatArray, hidden: FloatArray, scale: float) -> None:
    """The hidden rewards are for a full step. Their slope and curvature give a shorter one's."""
    stay = np.float64(hidden[len(hidden) // 2])
    for move in range(len(visible)):
        forward, backward = hidden[move] - stay, hidden[len(hidden) - 1 - move] - stay
        change = 0.5 * scale * (forward - backward + scale * (forward + backward))
        visible[move] = immediate_reward(stay + change, visible[move], GLOBAL_WEIGHT)


@inner
def _largest(values: FloatArray) -> int:
    best, largest = 0, -np.inf
    for index in range(len(values)):
        if values[index] > largest:
            best, largest = index, values[index]
    return best


@outer
def _choose_candidates(
    kernel: Kernel, rules: _Rules, walkers: _Walkers, active: IntArray
) -> FloatArray:
    """Step 1: the reward of every move. Returns where the best ones lead, (active, b, k)."""
    (count, k), width = rules.moves.shape, walkers.candidates.shape[1]
    axes, rewards = np.empty((k, 3)), np.empty(count)
    reached = np.empty((len(active), width if rules.guided else 0, k))
    for row, i in enumerate(active):
        _score(kernel, rules, walkers, i, count // 2, axes, rewards)
        error = rewards[count // 2] / walkers.peak[i]
        if rules.guided or error < walkers.answer_error[i]:
            copy(axes[:, 1], walkers.answer[i])
            walkers.answer_error[i] = error
        walkers.done[i] |= error < SMALL_ERROR
        _to_visible(rewards, walkers.peak[i])
        _to_immediate(rewards, walkers.hidden[i], walkers.scale[i])
        for j in range(k):
            for direction in (-1, 1):
                if axes[j, 1 + direction] == axes[j, 1]:  # A bound is in the way.
                    for move in range(count):
                        rewards[move] = (
                            -np.inf if rules.moves[move, j] == direction else rewards[move]
                        )
        for slot in range(width):
            move = slot if width == count else _largest(rewards)
            walkers.candidates[i, slot] = move if rewards[move] > -np.inf else -1
            walkers.rewards[i, slot], rewards[move] = rewards[move], -np.inf
            for j in range(k if rules.guided else 0):
                reached[row, slot, j] = axes[j, 1 + rules.moves[move, j]]
    return reached


@inner
def _latest_visit(rules: _Rules, walkers: _Walkers, i: int, move: int) -> int:
    """The row of the Q-table for the point that `move` leads to; −1 if it has none."""
    for visit in range(walkers.age[i] - 1, -1, -1):
        same = True
        for j in range(rules.moves.shape[1]):
            same &= walkers.visited[i, visit, j] == walkers.position[i, j] + rules.moves[move, j]
        if same:
            return visit
    return -1


@outer
def _update_and_move(
    kernel: Kernel, rules: _Rules, walkers: _Walkers, active: IntArray, ahead: FloatArray
) -> IntArray:
    """Steps 2 to 4: look one move further, update Q, and take the best move, which is returned."""
    (count, k), width = rules.moves.shape, walkers.candidates.shape[1]
    wide, stay = width == count, count // 2
    axes, lattice = np.empty((k, 5 if wide else 3)), np.empty(5**k if wide else 0)
    further, taken = np.empty(count), np.full(len(active), -1)
    for row, i in enumerate(active):
        if walkers.done[i]:
            continue
        if wide:
            _score(kernel, rules, walkers, i, stay, axes, lattice)
            _to_visible(lattice, walkers.peak[i])
        q, before = walkers.q[i, walkers.age[i]], _latest_visit(rules, walkers, i, stay)
        for slot, move in enumerate(walkers.candidates[i]):
            if move < 0:
                q[slot] = -np.inf
                continue
            visit = _latest_visit(rules, walkers, i, move)
            if visit >= 0:
                future = walkers.q[i, visit, _largest(walkers.q[i, visit])]
            else:
                if wide:
                    middle = len(lattice) // 2 + rules.spread[move]
                    for second in range(count):
                        further[second] = lattice[np.uintp(middle + rules.spread[second])]
                else:
                    _score(kernel, rules, walkers, i, move, axes, further)
                    _to_visible(further, walkers.peak[i])
                hidden = ahead[row, slot] if rules.guided else ahead[0, 0]
                _to_immediate(further, hidden, walkers.scale[i])
                future = further[_largest(further)]
            old = walkers.q[i, before, slot] if before >= 0 else 0.0
            q[slot] = old + LEARNING_RATE * (walkers.rewards[i, slot] + DISCOUNT * future - old)
        slot = _largest(q)
        taken[row] = walkers.candidates[i, slot]
        if rules.guided:
            walkers.hidden[i] = ahead[row, slot]
        _take(rules, walkers, i, taken[row])
    return taken


@inner
def _take(rules: _Rules, walkers: _Walkers, i: int, move: int) -> None:
    for j in range(rules.moves.shape[1]):
        walkers.visited[i, walkers.age[i], j] = walkers.position[i, j]
        walkers.position[i, j] += rules.moves[move, j]
    walkers.age[i] += 1
    stayed = move == len(rules.moves) // 2
    if stayed:
        walkers.scale[i] *= SHRINK
        walkers.done[i] = walkers.scale[i] < rules.least_scale
    if stayed or walkers.age[i] == MOVES_PER_LATTICE:
        for j in range(rules.moves.shape[1]):
            walkers.origin[i, j], walkers.position[i, j] = _value(rules, walkers, i, j, 0), 0
            walkers.spacing[i, j] = walkers.scale[i] * step_size(
                walkers.origin[i, j], rules.floor[j]
            )
        walkers.age[i] = 0
