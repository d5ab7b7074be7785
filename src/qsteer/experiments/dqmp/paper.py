"""Figures from Zhang et al. (2023), doi 10.21037/qims-22-1147."""

from typing import NamedTuple


class Published(NamedTuple):
    """A parameter's true value, and the standard deviation of each method's estimates of it."""

    truth: float
    dqmp: float
    ql: float
    lsm: float


NOISE = 0.01
PUBLISHED = {
    "fourier": {
        "a1": Published(10, 0.0572, 0.0273, 0.0321),
        "b1": Published(1.5708, 0.0005, 0.0028, 0.0029),
        "a2": Published(3, 0.005, 0.0267, 0.0268),
        "b2": Published(2, 0.0001, 0.00023, 0.00025),
        "a3": Published(15, 0.0032, 0.0262, 0.0269),
        "b3": Published(1.0472, 0.0001, 0.0019, 0.0023),
    },
    "exp-decay": {
        "a0": Published(5, 0.0035, 0.0095, 0.0100),
        "a1": Published(1, 0.0379, 0.1319, 0.2367),
        "b1": Published(3, 0.1533, 0.5176, 0.6085),
        "a2": Published(4, 0.0152, 0.1464, 0.1927),
        "b2": Published(8, 0.0961, 0.2234, 0.2482),
    },
    "exp-rise": {
        "a0": Published(5, 0.0024, 0.0055, 0.0072),
        "a1": Published(1, 0.0873, 0.1256, 0.2108),
        "b1": Published(3, 0.2423, 0.3028, 0.5147),
        "a2": Published(4, 0.0164, 0.0891, 0.2191),
        "b2": Published(8, 0.0622, 0.1385, 0.2402),
    },
    "kvfd-relaxation": {
        "E0": Published(3000, 1.9903, 43.6399, 77.6099),
        "alpha": Published(0.2, 0.0101, 0.0151, 0.0172),
        "tau": Published(20, 0.3967, 3.0011, 4.9772),
    },
    "kvfd-creep": {
        "E0": Published(3000, 2.4677, 44.1450, 80.4765),
        "alpha": Published(0.2, 0.0149, 0.0190, 0.0191),
        "tau": Published(20, 0.2913, 3.0090, 5.1680),
    },
    "harmonic": {
        "a1": Published(290000, 172.66, 864.23, 1470.50),
        "a2": Published(0.6, 0.0189, 0.0423, 0.0804),
        "a3": Published(68000, 233.18, 518.50, 1824.72),
    },
}


def true_values(model: str) -> dict[str, float]:
    return {name: row.truth for name, row in PUBLISHED.get(model, {}).items()}
