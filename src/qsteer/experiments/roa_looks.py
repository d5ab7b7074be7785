"""How each search is drawn, the same in every figure."""

from typing import Any

from qsteer.platform.figures import COLOURS, GREY
from qsteer.tune_configs.searches import SEARCHES


def look(method: str) -> dict[str, Any]:
    """A search with ASHA is the dashed twin of the one without."""
    if method not in SEARCHES:
        return {"label": method, "color": GREY, "linestyle": ":"}
    sampler = method.removesuffix("-asha")
    return {
        "label": method,
        "color": COLOURS[list(SEARCHES).index(sampler) % len(COLOURS)],
        "linestyle": "-" if sampler == method else "--",
        "linewidth": 2.4 if method == "steer" else 1.3,
    }
