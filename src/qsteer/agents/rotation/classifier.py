"""A trained CNN, which names the object in one view."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from qsteer.agents.cnn import as_input, build
from qsteer.arrays import FloatArray
from qsteer.formats.array_file import read_arrays
from qsteer.formats.image_pixels import Pixels
from qsteer.formats.locations import Location
from qsteer.formats.network_file import read_header

_BATCH = 256


@contextmanager
def one_thread() -> Iterator[None]:
    """More threads would wait for each other, and their number would change the sums' order."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class Classifier:
    def __init__(self, path: Location, device: torch.device | str = "cpu") -> None:
        header, self._device = read_header(path), device
        self.side: int = header["shape"][0]
        with torch.random.fork_rng(devices=[]):
            self._network = build(header["config"], header["shape"], len(header["classes"]))
        weights = {name: torch.from_numpy(each) for name, each in read_arrays(path).items()}
        self._network.load_state_dict(weights)
        self._network.to(device).eval()

    def logits(self, pixels: Pixels) -> FloatArray:
        """(views, objects), not yet calibrated, of images (views, side, side, 3)."""
        batches = torch.tensor(pixels).split(_BATCH)
        with one_thread(), torch.inference_mode():
            outputs = [self._network(as_input(each.to(self._device))).cpu() for each in batches]
        return np.concatenate(outputs)
