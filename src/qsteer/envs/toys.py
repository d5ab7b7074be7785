"""A simulator of 136 toys in 17 families of 8, each turned through 180°.

The members of a family differ only in two lamps, one of four colours and one of two. Each lamp sits
deep in a socket and shows only when it nearly faces the camera. Where the lamps are depends on the
family.
"""

import colorsys
from dataclasses import replace
from functools import cache

import numpy as np

from qsteer.arrays import FloatArray, IntArray
from qsteer.formats.image_pixels import Pixels
from qsteer.formats.tracks import ONLY_ARM, Tracks
from qsteer.models.compiling import outer

FAMILIES, MEMBERS = 17, 8
_ANGLES = np.linspace(0, 180, 25)
_UPPER = {
    "red": (255, 40, 40),
    "green": (40, 230, 70),
    "blue": (50, 110, 255),
    "gold": (255, 210, 0),
}
_LOWER = {"white": (255, 255, 255), "pink": (255, 40, 220)}
NAMES = tuple(
    f"toy{family + 1}-{upper}-{lower}"
    for family in range(FAMILIES)
    for upper in _UPPER
    for lower in _LOWER
)
_LIT, _DARK = 32, 46  # degrees from the camera, between which a lamp fades
_JITTER = 10  # degrees, between the grasps of one toy
_SOCKET = np.array([20.0, 20.0, 24.0])
_BACKGROUND = 30.0


def toy_tracks(grasps: IntArray, rng: np.random.Generator) -> Tracks:
    """Every toy in so many `grasps` for each split. The values are what `draw_toys` takes."""
    split = np.repeat(np.arange(len(grasps)), np.multiply(grasps, len(NAMES)))
    count = len(split)
    label, track = np.arange(count) % len(NAMES), np.repeat(np.arange(count), len(_ANGLES))
    angle = np.tile(_ANGLES, count)
    pose = angle + rng.normal(0, _JITTER, count)[track]
    # Tilt in radians, size, shift across and up, and brightness.
    camera = rng.uniform(
        (-0.15, 0.9, -0.07, -0.07, 0.85), (0.15, 1.05, 0.07, 0.07, 1.1), (count, 5)
    )
    values = np.column_stack([label[track], pose, camera[track]])
    arm, wraps = np.zeros(count, int), np.zeros(count, bool)
    return Tracks(NAMES, (ONLY_ARM,), label, arm, split, wraps, track, angle, values)


def draw_toys(values: FloatArray, side: int) -> Pixels:
    """The frames (n, side, side, 3) that rows of `toy_tracks`' values describe."""
    label, (pose, tilt, size, across, up, gain) = values[:, 0].astype(int), values.T[1:, :, None]
    balls = _balls()[label]
    facing = np.radians(balls[..., 0] - pose)
    x, y, z = balls[..., 1] * np.sin(facing), balls[..., 2], balls[..., 1] * np.cos(facing)
    balls[:, -2:, 4:] = _SOCKET + _lit(values)[..., None] * (balls[:, -2:, 4:] - _SOCKET)
    placed = np.dstack(
        [
            size * (x * np.cos(tilt) - y * np.sin(tilt)) + across,
            size * (x * np.sin(tilt) + y * np.cos(tilt)) + up,
            size * z,
            size * balls[..., 3],
            gain[..., None] * balls[..., 4:],
        ]
    )
    return _rendered(placed, side)


def ideal_beliefs(tracks: Tracks, rng: np.random.Generator) -> Tracks:
    """The tracks with the log beliefs of a noisy observer that knows the family at a glance, and
    a lamp's colour as far as it is lit. It stands in for a classifier, and needs no training."""
    lit, truth, labels = _lit(tracks.values), tracks.truth[:, None], np.arange(len(NAMES))
    logits = rng.normal(0, 0.3, (len(truth), len(labels)))
    logits += 10 * (truth // MEMBERS == labels // MEMBERS)
    logits += 5 * lit[:, :1] * (truth % MEMBERS // 2 == labels % MEMBERS // 2)
    logits += 5 * lit[:, 1:] * (truth % 2 == labels % 2)
    beliefs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    return replace(tracks, values=beliefs.astype(np.float32))


def _lit(values: FloatArray) -> FloatArray:
    """How much (n, 2) of each lamp's light reaches the camera."""
    away = np.abs((_balls()[values[:, 0].astype(int), -2:, 0] - values[:, 1:2] + 180) % 360 - 180)
    return ((_DARK - away) / (_DARK - _LIT)).clip(0, 1)


@cache
def _balls() -> FloatArray:
    """(toys, balls, 7): azimuth in degrees, distance from the axis, height, radius and colour.

    The last two are the lamps. The toys are the same in every run.
    """
    rng, toys = np.random.default_rng(0), []
    for family in range(FAMILIES):
        hue = family * 7 / FAMILIES
        fur, face, trim = (
            255 * np.array(colorsys.hsv_to_rgb((hue + turn) % 1, rng.uniform(*saturation), 0.85))
            for turn, saturation in ((0, (0.4, 0.7)), (0, (0.15, 0.4)), (0.4, (0.4, 0.7)))
        )
        body, head, ear, limb = rng.uniform((0.54, 0.3, 0.1, 0.14), (0.62, 0.4, 0.18, 0.2))
        front, ears, upper, lower = rng.uniform((30, 50, 0, 0), (150, 90, 180, 180))
        shared = [(0, 0, -0.25, body, *fur), (0, 0, 0.48, head, *face)]
        shared.append((front, head, 0.42, 0.08, *trim))
        for way in (-1, 1):
            shared.append((front + 25 * way, head - 0.04, 0.58, 0.06, 15, 15, 15))
            shared.append((front + ears * way, 0.8 * head, 0.46 + 0.8 * head, ear, *trim))
            shared.append((front + 100 * way, 0.8 * body, -0.72, limb, *trim))
        for first in _UPPER.values():
            for second in _LOWER.values():
                lamps = [(upper, body - 0.2, -0.08, 0.25, *first)]
                lamps.append((lower, body - 0.21, -0.46, 0.25, *second))
                toys.append(shared + lamps)
    return np.array(toys)


@outer
def _rendered(balls: FloatArray, side: int) -> Pixels:
    """Shaded balls (n, balls, 7) of x, y, z, radius and colour. Each pixel is four samples."""
    fine = 2 * side
    pixels = np.empty((len(balls), side, side, 3), np.uint8)
    depth, colour = np.empty((fine, fine), np.float32), np.empty((3, fine, fine), np.float32)
    for image in range(len(balls)):
        depth[:], colour[:] = -np.inf, _BACKGROUND
        for x, y, z, radius, red, green, blue in balls[image]:
            column, row, reach = (1 + x) * side, (1 - y) * side, radius * side
            for i in range(max(int(row - reach), 0), min(int(row + reach) + 1, fine)):
                for j in range(max(int(column - reach), 0), min(int(column + reach) + 1, fine)):
                    right, down = (j + 0.5 - column) / reach, (i + 0.5 - row) / reach
                    out = np.sqrt(max(1 - right * right - down * down, 0))
                    if out > 0 and z + radius * out > depth[i, j]:
                        depth[i, j] = z + radius * out
                        light = 0.45 + 0.55 * max(0.85 * out - 0.3 * right - 0.43 * down, 0)
                        colour[0, i, j], colour[1, i, j] = red * light, green * light
                        colour[2, i, j] = blue * light
        for i in range(side):
            for j in range(side):
                for c in range(3):
                    upper = colour[c, 2 * i, 2 * j] + colour[c, 2 * i, 2 * j + 1]
                    lower = colour[c, 2 * i + 1, 2 * j] + colour[c, 2 * i + 1, 2 * j + 1]
                    pixels[image, i, j, c] = min((upper + lower) / 4, 255)
    return pixels
