"""Draws one slice of the maps from several `qsteer fit` folders, side by side on one scale.

python examples/compare_maps.py maps.png cord-lsq cord-posterior cord-learned
"""

import json
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
from matplotlib.figure import Figure


def main(picture, *folders):
    folders = [Path(folder) for folder in folders]
    files = json.loads((folders[0] / "fit.json").read_text())["maps"]
    figure = Figure(figsize=(2.7 * len(files), 1.6 * len(folders) + 0.9), layout="constrained")
    panels = figure.subplots(len(folders), len(files), squeeze=False)
    for column, (name, file) in zip(panels.T, files.items(), strict=True):
        maps = np.stack([nib.load(folder / file).get_fdata() for folder in folders])
        fitted = np.isfinite(maps[0])
        fullest = fitted.sum(axis=(0, 1)).argmax()
        i, j = np.nonzero(fitted[..., fullest])
        low, high = np.nanpercentile(maps, [2, 98])
        for panel, values in zip(column, maps, strict=True):
            cut = values[i.min() : i.max() + 1, j.min() : j.max() + 1, fullest]
            image = panel.imshow(cut.T, origin="lower", vmin=low, vmax=high)
            panel.set(xticks=[], yticks=[])
        figure.colorbar(image, ax=column, location="bottom", label=name).ax.locator_params(nbins=4)
    for panel, folder in zip(panels[:, 0], folders, strict=True):
        panel.set_ylabel(folder.name)
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
