"""Fits 10,000 noisy decays by least squares and by the posterior, and compares their errors."""

import numpy as np

import qsteer

rng = np.random.default_rng(0)
t = np.linspace(0, 3, 16)
tau, beta = rng.uniform([0.5, 0.3], [10, 1], (10_000, 2)).T
y = np.exp(-((t / tau[:, None]) ** beta[:, None])) + rng.normal(0, 0.03, (len(tau), len(t)))

bounds = {"a": (0.5, 1.5), "tau": (0.5, 10), "beta": (0.3, 1)}
for method in ("lsq", "posterior"):
    result = qsteer.fit("a*exp(-(t/tau)**beta)", t, y, bounds=bounds, method=method)
    low, high = result.interval(0.95)["tau"]
    error = np.sqrt(np.mean((result.params["tau"] - tau) ** 2))
    print(f"{result}: RMSE of tau {error:.2f}, covered {np.mean((low < tau) & (tau < high)):.0%}")
