"""qsteer.fit from a start, beside Optimistix under vmap and Gpufit's Cpufit, where installed.

Neither is given bounds, so nor is qsteer. Times are CPU time, summed over any threads.
"""

import importlib.util

import numpy as np

import qsteer
from fit_speed import as_function, by_qsteer, simulate
from timing import best_time

# Under vmap every curve waits for the slowest, so a low limit favours Optimistix. Its own is 256.
STEPS = 32
GAUSSIAN = "a*exp(-((x - x0)**2 + (v - v0)**2)/(2*s**2)) + c"


def report(name, theirs, ours, their_rss, our_rss):
    good = np.mean(~(our_rss > their_rss * (1 + 1e-5)))
    times = f"{theirs * 1e6:>8.1f} µs, ours {ours * 1e6:.2f}"
    print(f"{name:<36}{times}: {theirs / ours:.1f}×, as good in {good:.2%}")


def optimistix(name, points, count=2000):
    import jax
    import optimistix as optx

    jax.config.update("jax_enable_x64", True)
    model, x, low, high, y, starts = simulate(name, points, count)
    function, solver = as_function(model, jax.numpy), optx.LevenbergMarquardt(1e-8, 1e-8)

    def one(curve, start):
        def residuals(theta, _):
            return function(x, *theta) - curve

        found = optx.least_squares(residuals, solver, start, max_steps=STEPS, throw=False).value
        return (residuals(found, None) ** 2).sum()

    everything = jax.jit(jax.vmap(one))
    theirs = best_time(lambda: everything(y, starts).block_until_ready(), repeats=2) / count
    arguments = model, x, y, starts, low - np.inf, high + np.inf
    ours = best_time(by_qsteer, *arguments) / count
    report(
        f"Optimistix, {name}, {points} points",
        theirs,
        ours,
        everything(y, starts),
        by_qsteer(*arguments),
    )


def cpufit(size, count=20_000):
    from pycpufit import cpufit

    rng = np.random.default_rng(0)
    v, x = np.indices((size, size)).reshape(2, -1).astype(float)
    truth = [500, (size - 1) / 2, (size - 1) / 2, size / 5, 10] * rng.uniform(0.9, 1.1, (count, 5))
    a, x0, v0, s, c = truth.T[..., None]
    y = a * np.exp(-((x - x0) ** 2 + (v - v0) ** 2) / (2 * s**2)) + c
    y = (y + rng.normal(0, 10, y.shape)).astype(np.float32)
    starts = (truth * rng.uniform(0.9, 1.1, truth.shape)).astype(np.float32)
    start = dict(zip(("a", "x0", "v0", "s", "c"), starts.T, strict=True))

    def their_fit():
        return cpufit.fit(y, None, cpufit.ModelID.GAUSS_2D, starts)[2]

    def our_fit():
        return qsteer.fit(GAUSSIAN, {"x": x, "v": v}, y, start=start, workers=1).rss

    times = (best_time(each, repeats=3) / count for each in (their_fit, our_fit))
    report(f"Cpufit, Gaussian, {size} × {size} points", *times, their_fit(), our_fit())


def main():
    for peer, run, cases in (
        ("optimistix", optimistix, [("exp-decay", 200), ("Bateman", 200), ("Gompertz", 16)]),
        ("pycpufit", cpufit, [(5,), (15,)]),
    ):
        if not importlib.util.find_spec(peer):
            print(f"{peer} is not installed")
            continue
        for case in cases:
            run(*case)


if __name__ == "__main__":
    main()
