"""A hidden reward with no network: the global reward that the posterior expects of each move."""

from qsteer.agents.board_walk import HiddenReward
from qsteer.arrays import FloatArray, IntArray
from qsteer.envs.board import Board

DRAWS = 32


def posterior_guide(board: Board, y: FloatArray, draws: FloatArray) -> HiddenReward:
    """For walks on the curves `y` (n, m), given draws (n, r, k) from the posterior of each."""

    def hidden_reward(theta: FloatArray, curves: IntArray) -> FloatArray:
        return board.rewards(theta, draws[curves], y[curves], global_weight=1.0)

    return hidden_reward
