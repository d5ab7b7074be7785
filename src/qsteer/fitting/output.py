"""A fit's estimates as files: a table for curves, maps for an image."""

import re
import unicodedata
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from qsteer.fitting.result import FitResult
from qsteer.formats.curves import Curves
from qsteer.formats.mapped import in_blocks, release
from qsteer.formats.side_values import row_names
from qsteer.formats.table_writer import write_blocks
from qsteer.formats.voxels import Voxels
from qsteer.solver.status import Status

_LONGEST_NAME = 48  # characters, of up to 4 bytes each
_WRITERS = 2  # Each holds a copy of its map.
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


def write_estimates(folder: Path, curves: Curves, result: FitResult) -> dict[str, str]:
    """Writes params.csv or the maps. Returns the file of each parameter's map, if there are any."""
    voxels = curves.voxels
    if voxels is None or len(voxels.shape) == 1:
        blocks = (rows for rows, _ in in_blocks(result.theta))
        frames = (result.to_frame(rows).assign(curve=row_names(curves, rows)) for rows in blocks)
        write_blocks(frames, folder / "params.csv")
        return {}
    suffix = ".npy" if voxels.header is None else ".nii.gz"
    stems = file_stems(result.params)
    maps = {"r2": result.r2, "status": result.status}
    for name, stem in stems.items():
        maps |= {stem: result.params[name], f"{stem}_stderr": result.stderr[name]}

    def write(stem: str) -> None:
        outside = Status.NO_DATA if stem == "status" else np.nan
        _write_map(folder / (stem + suffix), voxels.image(maps[stem], outside), voxels)
        release(maps[stem])

    with ThreadPoolExecutor(_WRITERS) as threads:
        list(threads.map(write, maps))
    return {name: stem + suffix for name, stem in stems.items()}


def file_stems(parameters: Iterable[str]) -> dict[str, str]:
    """A name for each parameter's maps that is its own on any disk, also one blind to case."""
    taken, stems = {"r2", "status"}, {}
    for name in parameters:
        stem = re.sub(r"\W", "_", name)[:_LONGEST_NAME]
        while _WINDOWS_DEVICE.fullmatch(_folded(stem)) or _files(stem) & taken:
            stem += "_"
        stems[name] = stem
        taken |= _files(stem)
    return stems


def _folded(stem: str) -> str:
    return unicodedata.normalize("NFKC", stem).casefold()


def _files(stem: str) -> set[str]:
    return {_folded(stem), _folded(stem) + "_stderr"}


def _write_map(path: Path, image: np.ndarray, voxels: Voxels) -> None:
    if voxels.header is None:
        np.save(path, image)
    else:
        from qsteer.formats.nifti import write_map  # late, since tables never need NiBabel

        write_map(path, image, voxels.header)
