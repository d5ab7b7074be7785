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
from qsteer.models.compiling import inner, outer
from qsteer.models.kernel_call import Kernel, call
from qsteer.settings import Settings
from qsteer.solver.linear_algebra import copy

LEARNING_RATE, DISCOUNT = 0.6, 0.5
MOVES_PER_LATTICE = 16
SHRINK = 0.5
SMALL_ERROR = 1e-10
_VALUES_PER_GROUP = 2**24

# R_g (r, 3^k) of the moves from guesses (r, k), given the index of each guess's curve.
HiddenReward = Callable[[FloatArray, IntArray], FloatArray]


class WalkSettings(Settings):
    lookahead: Annotated[int, Field(ge=1)] | Literal["all"] = 4
    """From how many of the best moves to look one move further. The paper's is "all"."""
    max_steps: int = Field(200, ge=1, le=100_000)
    """The iteration limit."""
    shrinks: int = Field(6, ge=0, le=40)
    """How often the step may be halved. The walk ends when the best move is to stay once more."""


class Walk(NamedTuple):
    theta: FloatArray  # (n, k): the answers
    steps: IntArray  # (n,)
    moves: IntArray  # (n, max_steps): the index of each move taken, then −1


class _Rules(NamedTuple):
    low: FloatArray
    high: FloatArray
    moves: IntArray
    spread: IntArray  # where each move lands in a lattice 5 wide, counted from its middle
    least_scale: float
    guided: bool


class _Walkers(NamedTuple):
    """The state of n walks, each looking ahead from b moves."""

    y: FloatArray
    peak: FloatArray
    floor: FloatArray  # (n, k): see step_size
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
    floor: FloatArray | None = None,
) -> Walk:
    """Walks from `start` (n, k) for the curves `y` (n, m): DQMP with a `hidden_reward`, else QL.

    QL answers with the closest fit that it passed. DQMP, which trades closeness for the hidden
    reward, answers with the point where it ended. `floor` (n, k) replaces the board's.
    """
    k, count = board.k, 3**board.k
    width = count if settings.lookahead == "all" else min(settings.lookahead, count)
    spread = moves(k) @ 5 ** np.arange(k)[::-1]
    guided = hidden_reward is not None
    rules = _Rules(board.low, board.high, moves(k), spread, SHRINK**settings.shrinks, guided)
    start = np.clip(start, board.low, board.high)
    floor = np.broadcast_to(board.floor if floor is None else floor, start.shape)
    values = width * (count + board.points if guided else MOVES_PER_LATTICE) + count
    size = max(1, _VALUES_PER_GROUP // values)
    answers, taken = start.copy(), np.full((len(y), settings.max_steps), -1, np.int16)
    for first in range(0, len(y), size):
        group = np.arange(first, min(first + size, len(y)))
        walkers = _walkers_at(start[group], y[group], floor[group], width)
        _walk_together(board, rules, walkers, group, hidden_reward, taken)
        answers[group] = walkers.answer
    return Walk(answers, (taken >= 0).sum(axis=1), taken)


def _walkers_at(start: FloatArray, y: FloatArray, floor: FloatArray, width: int) -> _Walkers:
    n, k = start.shape
    return _Walkers(
        y=y,
        peak=peak(y),
        floor=floor,
        origin=start,
        spacing=step_size(start, floor),
        scale=np.ones(n),
        position=np.zeros((n, k), int),
        age=np.zeros(n, int),
        visited=np.zeros((n, MOVES_PER_LATTICE, k), int),
        q=np.zeros((n, MOVES_PER_LATTICE, width)),
        hidden=np.zeros((n, 3**k), np.float32),
        candidates=np.zeros((n, width), int),
        rewards=np.zeros((n, width)),
        answer=start.copy(),
        answer_error=np.full(n, np.inf),
        done=np.zeros(n, bool),
    )


def _walk_together(
    board: Board,
    rules: _Rules,
    walkers: _Walkers,
    curves: IntArray,
    hidden_reward: HiddenReward | None,
    taken: IntArray,
) -> None:
    """Advances all the walks at once, with one call for hidden rewards in each step."""
    count, width = len(rules.moves), walkers.candidates.shape[1]
    near = board.model.lattice_kernel(board.x, 3)
    # The moves after all moves land on only 5^k points, which one wider lattice scores.
    far = board.model.lattice_kernel(board.x, 5) if width == count else near
    ahead: FloatArray = np.zeros((1, 1, count), np.float32)
    if hidden_reward:
        walkers.hidden[:] = hidden_reward(walkers.origin, curves)
    for step in range(taken.shape[1]):
        active = np.flatnonzero(~walkers.done)
        if not len(active):
            break
        reached = _choose_candidates(near, rules, walkers, active)
        if hidden_reward:
            ahead = hidden_reward(reached.reshape(-1, board.k), curves[active].repeat(width))
            ahead = np.asarray(ahead, np.float32).reshape(len(active), width, count)
        taken[curves[active], step] = _update_and_move(far, rules, walkers, active, ahead)
    _choose_candidates(near, rules, walkers, np.arange(len(curves)))  # notes the last move's end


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
                walkers.origin[i, j], walkers.floor[i, j]
            )
        walkers.age[i] = 0
