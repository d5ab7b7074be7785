"""The QL walk with the full lookahead, per curve, beside a direct NumPy transcription."""

import numpy as np

from qsteer.agents.board_walk import WalkSettings, walk
from qsteer.envs.board_samples import draw_truths, noisy
from qsteer.envs.board_settings import PAPER_BOARDS, BoardSettings
from qsteer.solver.batch import Batch
from qsteer.solver.least_squares import least_squares
from timing import best_time, cpu_timed, plain_numpy


def main():
    print(f"{'model':<16}{'ms/curve':>9}{'× NumPy':>9}{'one at a time':>15}{'same moves':>12}")
    for name in PAPER_BOARDS:
        board, rng = BoardSettings(model=name).board(), np.random.default_rng(0)
        # NumPy needs seconds for one step on the larger boards.
        count, steps = {3: (20, 200), 5: (4, 12), 6: (2, 2)}[board.k]
        settings = WalkSettings(lookahead="all", max_steps=steps)
        y = noisy(draw_truths(board, rng, count)[1], 0.01, rng)
        start = least_squares(board.model, Batch.sharing(board.x, y, board.low, board.high))[0]
        together = best_time(walk, board, y, start, settings)
        ours, alone, theirs, same = walk(board, y, start, settings), 0, 0, 0
        for i in range(count):
            alone += best_time(walk, board, y[i : i + 1], start[i : i + 1], settings)
            seconds, (moves, _) = cpu_timed(
                plain_numpy.walk,
                plain_numpy.MODELS[name],
                board.x,
                y[i],
                start[i],
                board.low,
                board.high,
                steps,
            )
            theirs += seconds
            same += moves == ours.moves[i, : ours.steps[i]].tolist()
        print(
            f"{name:<16}{together / count * 1e3:>9.2f}{theirs / together:>9.0f}"
            f"{theirs / alone:>15.0f}{f'{same} of {count}':>12}"
        )


if __name__ == "__main__":
    main()
