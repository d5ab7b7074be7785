"""The posterior on IVIM, on one core, beside emcee at the same accuracy where that is installed."""

import importlib.util

import numpy as np

import qsteer
from timing import best_time, brute_force, cpu_timed

CASE = brute_force.CASES["ivim"]
LOW, HIGH = np.transpose(list(CASE.bounds.values()))
COMPARED, WALKERS = 16, 32


def posterior(y, **options):
    return qsteer.fit(
        "ivim", CASE.x, y, bounds=CASE.bounds, method="posterior", workers=1, **options
    )


def by_emcee(y, start, steps):
    """Vectorised over walkers that start near the best fit. The first quarter is dropped."""
    import emcee

    def log_posterior(theta):
        s0, f, fast, slow = np.clip(theta, LOW, HIGH).T[..., None]
        curves = s0 * (f * np.exp(-CASE.x * fast) + (1 - f) * np.exp(-CASE.x * slow))
        inside = ((theta >= LOW) & (theta <= HIGH)).all(axis=1)
        return np.where(inside, -0.5 * (((curves - y) / CASE.sigma) ** 2).sum(axis=1), -np.inf)

    spread = np.random.default_rng(0).uniform(LOW, HIGH, (WALKERS, 4))
    sampler = emcee.EnsembleSampler(WALKERS, 4, log_posterior, vectorize=True)
    sampler.run_mcmc(0.97 * start + 0.03 * spread, steps)
    return sampler.get_chain(discard=steps // 4, flat=True).mean(axis=0)


def main():
    _, y = brute_force.simulate(CASE, 20_000, seed=2)
    for name, curves, options in (
        ("σ inferred", y, {}),
        ("Rician, σ given", np.abs(y), {"sigma": CASE.sigma, "noise": "rician"}),
        ("learned prior, with its learning", y, {"prior": "learned"}),
        ("σ given", y, {"sigma": CASE.sigma}),
    ):
        ours = best_time(posterior, curves, repeats=2, **options) / len(y)
        print(f"{name:<34}{1 / ours:>8,.0f} curves/s")
    if not importlib.util.find_spec("emcee"):
        return print("emcee is not installed")
    y = y[:COMPARED]
    mean, deviation = brute_force.posterior_moments(CASE, y, 0)

    def error(theta):
        return np.sqrt(np.mean(((theta - mean) / deviation) ** 2))

    accuracy = error(posterior(y, sigma=CASE.sigma).theta)
    starts = qsteer.fit("ivim", CASE.x, y, bounds=CASE.bounds).theta
    print(f"ours is {accuracy:.3f} posterior deviations from the exact mean")
    for steps in 250 * 2 ** np.arange(6):
        seconds, found = cpu_timed(
            lambda n=steps: np.array([*map(by_emcee, y, starts, [n] * len(y))])
        )
        print(f"emcee, {steps} steps: {error(found):.3f}, {seconds / len(y) / ours:,.0f}× our time")
        if error(found) <= accuracy:
            break


if __name__ == "__main__":
    main()
