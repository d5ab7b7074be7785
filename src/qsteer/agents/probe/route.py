"""Plans the way that meets the most of some maps' peaks soonest."""

from typing import Any

import numpy as np
from numba import njit
from numba.extending import intrinsic

from qsteer.arrays import BoolArray, IntArray

_DISCOUNT = 0.85


def first_step(peaks: BoolArray, neighbours: IntArray, here: int, moves: int) -> int:
    """The neighbour of `here` that starts the best way of so many moves; −1 if none meets a peak.

    `peaks` (maps, cells) marks where each map's peak is. A way earns each map once, and less the
    later it comes.
    """
    return int(_plan(_as_bits(peaks), neighbours, here, moves, _DISCOUNT))


@intrinsic
def _ones(context: Any, word: Any) -> Any:
    """How many bits are set."""
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@njit(cache=True)
def _as_bits(peaks: BoolArray) -> IntArray:
    """(cells, words): for each cell, a bit for each map."""
    words = np.zeros((-(-len(peaks) // 64), peaks.shape[1]), np.uint64)
    for index in range(len(peaks)):
        word, marked, place = words[index // 64], peaks[index], np.uint64(index % 64)
        for cell in range(len(word)):
            word[cell] |= np.uint64(marked[cell]) << place
    return np.ascontiguousarray(words.T)


@njit(cache=True)
def _plan(peaks: IntArray, neighbours: IntArray, here: int, moves: int, discount: float) -> int:
    """Keeps the best way to each cell at each length, with the set of maps that it has earned."""
    cells, words = peaks.shape
    values, earned, firsts = np.full(cells, -1.0), np.zeros_like(peaks), np.full(cells, -1)
    values[here] = 0
    for move in range(moves):
        old_values, old_earned, old_firsts = values, earned, firsts
        values, earned, firsts = np.full(cells, -1.0), np.empty_like(peaks), np.full(cells, -1)
        worth = discount**move
        for cell in range(cells):
            if old_values[cell] < 0:
                continue
            for side in range(neighbours.shape[1]):
                onto, new = neighbours[cell, side], np.uint64(0)
                if onto < 0:
                    continue
                for word in range(words):
                    new += _ones(peaks[onto, word] & ~old_earned[cell, word])
                if old_values[cell] + worth * new > values[onto]:
                    values[onto] = old_values[cell] + worth * new
                    firsts[onto] = old_firsts[cell] if move else onto
                    for word in range(words):
                        earned[onto, word] = old_earned[cell, word] | peaks[onto, word]
    return int(firsts[values.argmax()]) if values.max() > 0 else -1
