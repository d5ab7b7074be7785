"""A gripper drawn over clean turntable images. It turns with the object and hides most of it."""

from dataclasses import replace
from functools import cache

import numpy as np

from qsteer.arrays import FloatArray, IntArray
from qsteer.formats.image_pixels import Pixels
from qsteer.formats.tracks import Tracks

# The hand is a shell around the turntable's axis. Lengths are in half images, and y points up.
_RADIUS = 1.1
_PALM, _FINGERTIPS = 70, 152  # degrees from the wrist, either way round
_TOP, _FINGERS = 0.98, 4
_GOLDEN_ANGLE = 137.508  # spreads the objects' arcs evenly round the circle
_JITTER = 15  # degrees, between the grasps of one object
# Between grasps too: a share of the side, a share of the brightness, and levels out of 255.
# Without the last two, the backdrop's exact grey would give a hidden object away.
_SHIFT, _GAIN, _BLACK = 1 / 24, 0.15, 12
_SUPERSAMPLING = 3
_METAL, _RUBBER, _PLATE = np.array([(150, 155, 165), (55, 58, 66), (205, 205, 210)], np.float32)


def grasped(tracks: Tracks, grasps: IntArray, rng: np.random.Generator, bare: float = 0) -> Tracks:
    """Each track in so many `grasps`, of which the share `bare` show no gripper.

    The values are what `draw_grasps` takes.
    """
    held = replace(tracks, values=np.arange(len(tracks.track))).repeated(grasps)
    count = len(held.label)
    wrist = _GOLDEN_ANGLE * held.label + rng.normal(0, _JITTER, count)
    wrist[rng.random(count) < bare] = np.nan
    camera = rng.uniform(-1, 1, (count, 4)) * (_SHIFT, _SHIFT, _GAIN, _BLACK)
    values = np.column_stack([held.values, held.angle - wrist[held.track], camera[held.track]])
    return replace(held, values=values)


def draw_grasps(photographs: Pixels, values: FloatArray) -> Pixels:
    """The frames (n, side, side, 3) that rows of `grasped` tracks' values describe."""
    side = photographs.shape[1]
    frame, facing, down, across = values.T[:4]
    gain, black = values.T[4:, :, None, None, None].astype(np.float32)
    colour, clear = _sprites(side)
    at = np.nan_to_num(facing.round() % 360, nan=360).astype(int)
    pixels = (photographs[frame.astype(int)] * (1 + gain) + black) * clear[at] + colour[at]
    rows, columns = (
        (np.arange(side) + (side * shift).round().astype(int)[:, None]).clip(0, side - 1)
        for shift in (down, across)
    )
    places = (np.arange(len(values))[:, None, None] * side + rows[:, :, None]) * side
    flat = pixels.clip(0, 255).astype(np.uint8).reshape(-1, 3)
    return np.take(flat, places + columns[:, None], axis=0)


@cache
def _sprites(side: int) -> tuple[FloatArray, FloatArray]:
    """The hand's own light, and the share of the object's that it lets by.

    There is a row for the wrist at each whole degree from the camera, and a last for no hand.
    """
    fine = side * _SUPERSAMPLING
    x = (np.arange(fine) + 0.5) * 2 / fine - 1
    across = np.degrees(np.arcsin(x / _RADIUS))
    shade = (0.45 + 0.55 * np.cos(np.radians(across - 15)))[:, None].astype(np.float32)
    unrolled = _unrolled(-x).reshape(side, _SUPERSAMPLING, -1, 4).mean(axis=1)
    seen = unrolled[:, (across.round().astype(int) - np.arange(360)[:, None]) % 360]
    seen[..., :3] *= shade
    sprites = seen.reshape(side, 360, side, _SUPERSAMPLING, 4).mean(axis=3).swapaxes(0, 1)
    sprites = np.concatenate([sprites, np.zeros_like(sprites[:1])])
    return np.ascontiguousarray(sprites[..., :3]), np.repeat(1 - sprites[..., 3:], 3, axis=3)


def _unrolled(y: FloatArray) -> FloatArray:
    """The shell laid flat, (heights, degrees from the wrist, 4): colour times cover, and cover."""
    y, around = y[:, None], (np.arange(360) + 180) % 360 - 180
    out = np.abs(around)
    # Fingers lie on one side of the palm, and two broad thumbs on the other.
    digits = np.where(around > 0, _FINGERS, 2)
    off_centre = np.abs(2 * ((_TOP - y) / (_TOP + 1) * digits % 1) - 1)
    tips = _FINGERTIPS - 12 * (1 - np.sqrt(1 - off_centre**2))
    covered = (y < _TOP) & (out < tips)
    on_digit = out > _PALM
    joint = on_digit & ((out - _PALM) % 24 < 3)
    rubber = joint | (out > _FINGERTIPS - 18) | (on_digit & (off_centre > 0.88))
    wrist = np.hypot(out / 34, (y + 0.2) / 0.62)
    rubber |= (np.abs(wrist - 1) < 0.1) | (wrist < 0.3)
    colour = np.where(rubber[..., None], _RUBBER, np.where(wrist[..., None] < 1, _PLATE, _METAL))
    colour *= np.where(on_digit, 1 - 0.35 * off_centre**2, 1)[..., None]
    return np.dstack([colour * covered[..., None], covered]).astype(np.float32)
