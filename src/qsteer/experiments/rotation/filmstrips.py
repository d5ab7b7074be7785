"""Pictures of sample episodes: what each policy saw, and what it then believed."""

from typing import TYPE_CHECKING

import numpy as np

from qsteer.agents.rotation.policies import Models
from qsteer.envs.object_rotation import state
from qsteer.envs.turning import TURNS
from qsteer.experiments.rotation.comparison import read_episodes
from qsteer.experiments.rotation.scene import Scene
from qsteer.experiments.rotation.settings import RotationSettings
from qsteer.experiments.rotation.views import read_views
from qsteer.formats.tracks import TEST
from qsteer.platform.figures import COLOURS, plain
from qsteer.platform.run_folder import RunFolder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EPISODES, _COLUMNS, _SIDE = 4, 2, 128
_RIGHT, _WRONG = COLOURS[2], COLOURS[5]


def filmstrips(
    settings: RotationSettings, folder: RunFolder, models: Models, methods: list[str]
) -> "Figure":
    """A block for each of a few episodes, with a row for each method and a column for each view."""
    from matplotlib.figure import Figure

    views, scene = (
        read_views(folder, models.seed, TEST, models.arm),
        Scene(settings, folder, models.seed),
    )
    shown = scene.held_out()
    shown = shown.where((shown.split == TEST) & (shown.arm == models.arm))
    episodes = {method: read_episodes(models, method) for method in methods}
    moves, first = settings.headline_moves, episodes[methods[0]]
    # Drawn at random, with those first that one view did not settle.
    order = np.random.default_rng(models.seed).permutation(len(first["truth"]))
    chosen = order[np.argsort(first["right"][order, 0], kind="stable")][:_EPISODES]
    rows = -(-len(chosen) // _COLUMNS)
    figure = Figure(figsize=(10.5, rows * (1.42 * len(methods) + 0.35)), layout="constrained")
    blocks = figure.subfigures(rows, _COLUMNS, squeeze=False, wspace=0.05, hspace=0.04).ravel()
    for block, episode in zip(blocks, chosen, strict=False):
        truth = first["truth"][episode]
        block.suptitle(plain(views.names[truth]), fontsize=10, fontweight="bold")
        strips = block.subplots(len(methods), moves + 1, squeeze=False)
        for strip, (method, noted) in zip(strips, episodes.items(), strict=True):
            frames = noted["frames"][episode, : moves + 1]
            pictures = scene.draw(shown.values[frames], _SIDE)
            beliefs = state(views.values[frames].cumsum(axis=0))
            turns = [f"{turn:+.0f}°".replace("-", "−") for turn in TURNS[noted["actions"][episode]]]
            strip[0].set_ylabel(method, fontsize=10)
            for move, panel in enumerate(strip):
                if pictures.ndim == 4:
                    panel.imshow(pictures[move], interpolation="hanning")
                else:  # There are no images, so the view's own belief stands in.
                    bars = np.where(np.arange(len(views.names)) == truth, _RIGHT, "grey")
                    panel.vlines(range(len(bars)), 0, np.exp(pictures[move]), bars, linewidth=2)
                    panel.set(ylim=(0, 1), box_aspect=1)
                right = noted["right"][episode, move]
                turn = turns[move - 1] if move else "start"
                caption = f"{turn}  {'✓' if right else '✗'} {beliefs[move, truth]:.0%}"
                panel.set_xlabel(caption, fontsize=8.5, labelpad=3)
                panel.set(xticks=[], yticks=[])
                panel.spines[:].set(color=_RIGHT if right else _WRONG, linewidth=2.5)
    return figure
