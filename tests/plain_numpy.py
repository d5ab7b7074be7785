"""The paper's models, rewards and walk in plain NumPy.

The tests check the compiled code against these, and the benchmarks time it beside them.
"""

import itertools

import numpy as np
from scipy.special import gamma

TRUTHS = {
    "fourier": [10, 1.5708, 3, 2, 15, 1.0472],
    "exp-decay": [5, 1, 3, 4, 8],
    "exp-rise": [5, 1, 3, 4, 8],
    "kvfd-relaxation": [3000, 0.2, 20],
    "kvfd-creep": [3000, 0.2, 20],
    "harmonic": [290000, 0.6, 68000],
}


def fourier(x, a1, b1, a2, b2, a3, b3):
    w = 2 * np.pi * x
    return a1 * np.cos(w + b1) + a2 * np.cos(2 * w + b2) + a3 * np.cos(3 * w + b3)


def exp_decay(x, a0, a1, b1, a2, b2):
    return a0 + a1 * np.exp(x * (-1 / b1)) + a2 * np.exp(x * (-1 / b2))


def exp_rise(x, a0, a1, b1, a2, b2):
    return exp_decay(x, a0, -a1, b1, -a2, b2)


def kvfd_relaxation(x, E0, alpha, tau):
    memory = x ** (1 - alpha) - np.maximum(x - 2, 0) ** (1 - alpha)
    return 2.5e-4 * E0 * (np.minimum(x, 2) + tau**alpha / gamma(2 - alpha) * memory)


def mittag_leffler(alpha, beta, z):
    """By the same contour and as many nodes as the compiled one, in real arithmetic."""
    total = 0
    for u in 1 + 0.165j * (np.arange(16) + 0.5):
        s = 5 * u**2
        pole, weight = s**alpha, 1.65 / np.pi * u * np.exp(s) * s ** (alpha - beta)
        gap = pole.real - z
        total += (weight.real * gap + weight.imag * pole.imag) / (gap * gap + pole.imag**2)
    return total


def kvfd_creep(x, E0, alpha, tau):
    def ramp(u):
        return u * (1 - mittag_leffler(alpha, 2, -((u / tau) ** alpha)))

    return 2.5e-4 / E0 * (ramp(x) - ramp(np.maximum(x - 2, 0)))


def harmonic(x, a1, a2, a3):
    viscous = a3 * (2 * np.pi) ** a2
    storage, loss = a1 + viscous * np.cos(a2 * np.pi / 2), viscous * np.sin(a2 * np.pi / 2)
    return (storage + loss) * np.cos(2 * np.pi * x) + (storage - loss) * np.sin(2 * np.pi * x)


MODELS = dict(
    zip(TRUTHS, (fourier, exp_decay, exp_rise, kvfd_relaxation, kvfd_creep, harmonic), strict=True)
)


def all_moves(k):
    return np.array(list(itertools.product((-1, 0, 1), repeat=k)))


def mean_errors(function, x, theta, y):
    """Of the parameters `theta` (..., k) against `y`, which broadcasts with (..., m)."""
    residual = function(x, *np.moveaxis(theta, -1, 0)[..., None])
    residual -= y
    return np.abs(residual, out=residual).mean(axis=-1)


def points_of(axes):
    """Every point (n, 3^k, k) of the lattices (n, k, 3)."""
    return axes[:, np.arange(axes.shape[1]), 1 + all_moves(axes.shape[1])]


def move_errors(function, x, axes, y):
    """Evaluates the model at all moves of all curves at once."""
    return mean_errors(function, x, points_of(axes), y[:, None])


def move_errors_on_grid(function, x, axes, y):
    """The same with an array axis for each parameter, so that broadcasting shares terms."""
    n, k, width = axes.shape
    spread = [axes[:, j].reshape(n, *[1] * j, width, *[1] * (k - j)) for j in range(k)]
    residual = function(x, *spread)
    residual -= y.reshape(n, *[1] * k, -1)
    return np.abs(residual, out=residual).reshape(n, width**k, -1).mean(axis=-1)


def data_reward(error):
    return np.log10(np.clip(error, 1e-10, 1)) ** 2 / 100


def step_axes(theta, low, high):
    step = 0.01 * np.maximum(np.abs(theta), 0.02 * (high - low))
    return np.clip(theta[..., None] + step[..., None] * [-1, 0, 1], low[:, None], high[:, None])


def global_rewards(function, x, low, high, truth, guess, y, errors=move_errors):
    axes = step_axes(guess, low, high)
    visible = data_reward(errors(function, x, axes, y) / np.abs(y).max(axis=1, keepdims=True))
    distance = np.linalg.norm((points_of(axes) - truth[:, None]) / (high - low), axis=-1)
    return 0.6 * (1 - distance / np.sqrt(len(low))) + 0.4 * visible


def walk(function, x, y, start, low, high, max_steps=200, shrinks=6, hidden=None, lookahead=None):
    """The paper's four steps for one curve. Returns the moves taken and the points visited.

    `hidden(theta)` gives R_g of a full step's moves; without it this is QL.
    """
    moves, peak = all_moves(len(start)), np.abs(y).max()
    stay, scale, taken, visited = len(moves) // 2, 1.0, [], [np.array(start)]

    def rewards(position):
        points = np.clip(origin + (position + moves) * step, low, high)
        visible = data_reward(mean_errors(function, x, points, y) / peak)
        guess = hidden(points[stay]).astype(float) if hidden else np.zeros(len(moves))
        slope, curvature = (guess - guess[::-1]) / 2, (guess + guess[::-1]) / 2 - guess[stay]
        return 0.02 * (guess[stay] + scale * slope + scale**2 * curvature) + 0.98 * visible, points

    age = 0
    while len(taken) < max_steps and scale >= 0.5**shrinks:
        if age == 0:
            origin, position, table = visited[-1], np.zeros(len(start), int), {}
            step = scale * (0.01 * np.maximum(np.abs(origin), 0.02 * (high - low)))
        reward, points = rewards(position)
        legal = np.flatnonzero(((points != points[stay]) | (moves == 0)).all(axis=1))
        old, q = table.get(tuple(position), np.zeros(len(moves))), np.full(len(moves), -np.inf)
        for move in legal[np.argsort(-reward[legal], kind="stable")[:lookahead]]:
            reached = position + moves[move]
            future = table[tuple(reached)] if tuple(reached) in table else rewards(reached)[0]
            q[move] = old[move] + 0.6 * (reward[move] + 0.5 * future.max() - old[move])
        table[tuple(position)], best = q, int(q.argmax())
        position, age = position + moves[best], (age + 1) % 16
        taken.append(best)
        visited.append(points[best])
        if best == stay:
            scale, age = scale / 2, 0
    return taken, np.array(visited)


def table(mapping):
    """Arrays by name, side by side on a last axis."""
    return np.stack(list(mapping.values()), axis=-1)
