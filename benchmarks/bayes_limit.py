"""The posterior's RMSE beside the Bayes limit, and its coverage, with truths from the prior."""

import numpy as np

import qsteer
from timing import brute_force, cpu_timed, table

COMPARED, COVERED = 500, 3000


def main():
    print("RMSE over the limit, for the worst parameter. `check` is a second brute force's.")
    names = "limit/lsq", "check", "σ given", "σ inferred", "95% cover", "σ inferred", "µs/curve"
    print(f"{'':<16}", *(f"{name:>11}" for name in names))
    for name, case in brute_force.CASES.items():
        truth, y = brute_force.simulate(case, COVERED, seed=1)
        limit, check = (
            brute_force.posterior_moments(case, y[:COMPARED], seed, grid=2**16)[0]
            for seed in (0, 1)
        )
        usable = np.isfinite(limit + check).all(axis=1)

        def rmse(theta, truth=truth, usable=usable):
            return np.sqrt(np.mean((theta[:COMPARED] - truth[:COMPARED])[usable] ** 2, axis=0))

        options = {"bounds": case.bounds, "workers": 1}
        gain = np.mean(rmse(limit) / rmse(qsteer.fit(case.model, case.x, y, **options).theta))
        ratios, covers = [max(rmse(check) / rmse(limit))], []
        for sigma in (case.sigma, None):
            seconds, result = cpu_timed(
                qsteer.fit, case.model, case.x, y, method="posterior", sigma=sigma, **options
            )
            low, high = table(result.interval())
            cover = 100 * np.mean((low < truth) & (truth < high), axis=0)
            ratios.append(max(rmse(result.theta) / rmse(limit)))
            covers.append(f"{cover.min():.1f}–{cover.max():.1f}")
        cells = [*(f"{r:.3f}" for r in (gain, *ratios)), *covers, f"{seconds / COVERED * 1e6:.0f}"]
        print(f"{name:<16}", *(f"{cell:>11}" for cell in cells), f"({usable.sum()} compared)")


if __name__ == "__main__":
    main()
