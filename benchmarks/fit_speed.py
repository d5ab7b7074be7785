"""qsteer.fit on one core, beside a loop over scipy's curve_fit with the same bounds and starts."""

import warnings

import numpy as np
from scipy.optimize import curve_fit

import qsteer
from qsteer.models.model import Model
from timing import best_time, cpu_timed

CURVES, PEER_CURVES = 10_000, 400
# The formula, the range of x, and the bounds, from which the truths are drawn.
CASES = {
    "exp-decay": (
        "a0 + a1*exp(-x/b1) + a2*exp(-x/b2)",
        (2, 50),
        [(1, 10), (0.2, 3), (1, 5), (1, 8), (5, 20)],
    ),
    "ivim": (
        "S0*(f*exp(-x*Dp) + (1 - f)*exp(-x*D))",
        (0, 800),
        [(0.7, 1.3), (0.05, 0.5), (0.005, 0.1), (2e-4, 3e-3)],
    ),
    "Gompertz": ("A*exp(-b*exp(-k*x))", (0, 12), [(50, 150), (2, 10), (0.2, 1)]),
    "Bateman": ("F*(exp(-ke*x) - exp(-ka*x))", (0, 24), [(5, 20), (0.05, 0.3), (0.5, 3)]),
    "log-normal": ("h*exp(-(log(x/m)/s)**2) + c", (0.5, 30), [(1, 4), (4, 15), (0.3, 0.9), (0, 1)]),
    "Rabi": ("c - a*cos(w*x)*exp(-x/T)", (0, 4), [(0.3, 0.7), (0.2, 0.5), (2, 10), (1, 8)]),
    "two peaks": (
        "a*exp(-((x - m)/s)**2) + b*exp(-((x - n)/r)**2)",
        (0, 10),
        [(1, 3), (1.5, 4.5), (0.5, 1.2), (1, 3), (5.5, 8.5), (0.5, 1.2)],
    ),
    "overlapping peaks": (
        "a*exp(-((x - m)/s)**2) + b*exp(-((x - n)/r)**2)",
        (0, 10),
        [(1, 3), (1.5, 8.5), (0.5, 1.2)] * 2,
    ),
}


def simulate(name, points, count):
    """The model, x, the bounds' ends, curves with noise of 2% of their peak, and starts."""
    formula, ends, bounds = CASES[name]
    model, x, rng = Model.of(formula), np.linspace(*ends, points), np.random.default_rng(0)
    low, high = np.transpose(bounds)
    truth, elsewhere = rng.uniform(low, high, (2, count, len(low)))
    clean = model.values(x, truth)
    y = clean + 0.02 * np.abs(clean).max(axis=1, keepdims=True) * rng.standard_normal(clean.shape)
    return model, x, low, high, y, 0.9 * truth + 0.1 * elsewhere


def as_function(model, module):
    return eval(f"lambda x, {', '.join(model.parameters)}: {model.formula}", dict(vars(module)))


def by_curve_fit(function, x, y, starts, low, high):
    rss = np.full(len(y), np.inf)
    for i, (curve, start) in enumerate(zip(y, starts, strict=True)):
        try:
            found, _ = curve_fit(function, x, curve, start, bounds=(low, high))
        except RuntimeError:
            continue
        rss[i] = ((function(x, *found) - curve) ** 2).sum()
    return rss


def by_qsteer(model, x, y, starts, low, high):
    bounds = dict(zip(model.parameters, zip(low, high, strict=True), strict=True))
    start = None if starts is None else dict(zip(model.parameters, starts.T, strict=True))
    return qsteer.fit(model.formula, x, y, bounds=bounds, start=start, workers=1).rss


def main():
    warnings.simplefilter("ignore")
    print(f"{'':<18}points  curve_fit µs | from a start: µs, ×, as good | global: µs, ×, as good")
    for points in (200, 16):
        for name in CASES:
            model, x, low, high, y, starts = simulate(name, points, CURVES)
            few = y[:PEER_CURVES], starts[:PEER_CURVES]
            seconds, theirs = cpu_timed(by_curve_fit, as_function(model, np), x, *few, low, high)
            line = f"{name:<18}{points:>6}{seconds / PEER_CURVES * 1e6:>14.0f}"
            for given in (starts, None):
                arguments = model, x, y, given, low, high
                ours = best_time(by_qsteer, *arguments, repeats=2) / CURVES
                good = np.mean(by_qsteer(*arguments)[:PEER_CURVES] <= theirs * (1 + 1e-6))
                line += f" |{ours * 1e6:>8.1f}{seconds / PEER_CURVES / ours:>8.0f}×{good:>9.2%}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
