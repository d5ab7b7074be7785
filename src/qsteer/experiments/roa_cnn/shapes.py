"""A small generated image set, so that the experiment runs without any data."""

import numpy as np

from qsteer.formats.image_set import ImageSet

_TRAINING, _TEST, _SIDE = 800, 600, 16


def generate() -> ImageSet:
    """Six shapes of any size, place and angle, under noise."""
    rng, count = np.random.default_rng(0), _TRAINING + _TEST
    axis = np.linspace(-1, 1, _SIDE)
    centre, size, angle = rng.uniform(-0.25, 0.25, (2, count)), *rng.random((2, count))
    plane = axis + 1j * axis[:, None] - (centre[0] + 1j * centre[1])[:, None, None]
    plane *= (np.exp(2j * np.pi * angle) / (0.5 + 0.25 * size))[:, None, None]
    x, y, radius = np.abs(plane.real), np.abs(plane.imag), np.abs(plane)
    # How far a pixel lies outside each shape.
    outside = {
        "bar": np.maximum(x - 1, y - 0.25),
        "cross": np.maximum(np.maximum(x, y) - 1, np.minimum(x, y) - 0.2),
        "disc": radius - 0.8,
        "frame": np.abs(np.maximum(x, y) - 0.7) - 0.18,
        "ring": np.abs(radius - 0.8) - 0.18,
        "triangle": np.maximum(-plane.imag, 0.87 * x + 0.5 * plane.imag) - 0.5,
    }
    labels = np.arange(count) % len(outside)
    ink = (0.5 - 5 * np.choose(labels[:, None, None], list(outside.values()))).clip(0, 1)
    images = (80 + 90 * ink + rng.normal(0, 25, ink.shape)).clip(0, 255).astype(np.uint8)[..., None]
    train, test = slice(_TRAINING), slice(_TRAINING, None)
    return ImageSet(images[train], labels[train], images[test], labels[test], list(outside))
