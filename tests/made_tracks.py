"""Small tracks of beliefs, and the files in which users bring them."""

import pickle

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from qsteer.formats.tracks import from_frames, on_the_circle


def tracks_of(angles, logits, label=0):
    """One test track, with a row of `logits` for each of the `angles`."""
    names = tuple(f"object{i}" for i in range(np.shape(logits)[1]))
    frames = pd.DataFrame({"angle": angles}).assign(label=names[label], arm="all", split=2, track=0)
    return on_the_circle(from_frames(frames, log_softmax(logits, 1).astype(np.float32), names))


def germs_part(rng, tracks, objects=6, frames=20):
    """What a GERMS pickle holds. Pairs of objects look alike but for one end of their 180°."""
    track = np.repeat(np.arange(objects * tracks), frames)
    label, joint = track % objects, rng.uniform(1024, 3072, len(track))
    telling = np.where(label // 2 % 2, joint > 2600, joint < 1500)[:, None]
    logits = rng.normal(0, 0.3, (len(track), objects))
    logits += 6 * (label[:, None] // 2 == np.arange(objects) // 2)
    logits += 5 * telling * (label[:, None] == np.arange(objects))
    names = {f"germ{i}".encode(): i for i in range(objects)}
    return [np.exp(log_softmax(logits, 1)), joint, label, track, names]


def write_germs(folder, arms=("left",), seed=0):
    rng = np.random.default_rng(seed)
    folder.mkdir(exist_ok=True)
    for arm in arms:
        for part in ("train", "val", "test"):
            (folder / f"{part}-{arm}.pickle").write_bytes(pickle.dumps(germs_part(rng, 2), 2))
    return folder
