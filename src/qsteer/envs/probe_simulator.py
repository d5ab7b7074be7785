"""Makes up subjects: a view of the valve that the sternum, the ribs and the lung cut into ridges.

The constants are plausible, not measured.
"""

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.formats.grids import Grids

_X, _Y = np.arange(0.0, 101, 5), np.arange(-35.0, 86, 5)
_NOISE, _DETECTION_LIMIT = 0.01, 0.05


def simulate_subjects(count: int, seed: int = 0) -> Grids:
    """Subjects on 21 × 25 cells of 5 mm. Each depends on the seed and its own number alone."""
    maps = [_subject(np.random.default_rng([seed, index])) for index in range(count)]
    names = tuple(f"simulated-{seed}-{index:03}" for index in range(count))
    return Grids(names, _X, _Y, np.array(maps, np.float32))


def _edge(inside_mm: FloatArray, softness_mm: float) -> FloatArray:
    return 0.5 + 0.5 * np.tanh(inside_mm / softness_mm)


def _subject(rng: np.random.Generator) -> FloatArray:
    size = rng.normal(1, 0.07)
    x, y = np.meshgrid((_X - rng.normal(0, 3)) / size, (_Y - rng.normal(0, 4)) / size)
    heart_x, heart_y = rng.normal(38, 8), rng.normal(32, 15)
    view = np.exp(-0.5 * (((x - heart_x) / 20) ** 2 + ((y - heart_y) / rng.uniform(18, 28)) ** 2))

    # The ribs run down and outwards, more steeply low on the chest. Whole numbers are mid-gap.
    slope = rng.normal(0.4, 0.07) - 0.003 * (y - 40)
    level = (y - 43 + slope * (x - 30)) / rng.normal(28, 1.5)
    gap = np.round(level).astype(int)
    half_width, clearness = rng.uniform(0.14, 0.3, 16)[gap % 16], rng.uniform(0.5, 1, 16)[gap % 16]
    between_ribs = clearness * np.exp(-(np.abs((level - gap) / half_width) ** 2.5))

    beside_sternum = _edge(x - 16, 5)
    clear_of_lung = _edge(heart_x + rng.normal(30, 8) - 0.35 * (y - heart_y) - x, 8)
    clean = view * between_ribs * beside_sternum * clear_of_lung
    confidence = clean * rng.uniform(0.55, 0.95) / clean.max() + rng.normal(0, _NOISE, x.shape)
    return np.where(confidence < _DETECTION_LIMIT, 0, confidence.clip(0, 1)).round(3)
