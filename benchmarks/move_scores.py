"""Scoring all 3^k moves on one core: the compiled kernel beside two NumPy versions."""

import numpy as np

from qsteer.envs.board_samples import draw_truths, noisy
from qsteer.envs.board_settings import PAPER_BOARDS, BoardSettings
from timing import best_time, plain_numpy


def numpy_time(score, function, x, axes, y):
    """Seconds per sample, at whichever batch size suits NumPy best."""
    sizes = (1, 2, 4, 8, 16, 32, 64)
    return min(best_time(score, function, x, axes[:n], y[:n], repeats=9) / n for n in sizes)


def main():
    print(f"{'model':<16}{'samples/s':>11}{'× NumPy':>10}{'× NumPy on a grid':>20}")
    for name in PAPER_BOARDS:
        board, rng = BoardSettings(model=name).board(), np.random.default_rng(0)
        y = noisy(draw_truths(board, rng, 1000)[1], 0.01, rng)
        axes, function = board.axes(board.draw(rng, len(y))), plain_numpy.MODELS[name]
        ours = best_time(board.model.lattice_errors, board.x, axes, y, repeats=9) / len(y)
        ratios = []
        for score in (plain_numpy.move_errors, plain_numpy.move_errors_on_grid):
            expected = score(function, board.x, axes[:4], y[:4])
            np.testing.assert_allclose(
                board.model.lattice_errors(board.x, axes[:4], y[:4]), expected
            )
            ratios.append(numpy_time(score, function, board.x, axes, y) / ours)
        print(f"{name:<16}{1 / ours:>11,.0f}{ratios[0]:>10.1f}{ratios[1]:>20.1f}")


if __name__ == "__main__":
    main()
