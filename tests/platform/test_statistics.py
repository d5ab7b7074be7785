import math

import pytest
from scipy import stats

from qsteer.platform.statistics import mean_interval, positive_interval


def test_the_interval_is_students():
    values = [1.0, 2.5, 2.0, 4.0]
    assert mean_interval(values) == pytest.approx(
        (2.375, *stats.ttest_1samp(values, 0).confidence_interval())
    )


def test_one_seed_has_no_interval():
    estimate = mean_interval([3.0])
    assert (str(estimate), estimate.as_json()) == ("3", {"mean": 3.0, "low": None, "high": None})


def test_a_zero_among_few_seeds_leaves_the_interval_open():
    assert positive_interval([0.0, 1.0])[1:] == (0, math.inf)


def test_ratios_are_averaged_on_a_log_scale():
    mean, low, high = positive_interval([0.5, 2.0])
    assert (mean, low * high, math.log(high)) == pytest.approx(
        (1, 1, 12.7062 * math.log(2)), rel=1e-5
    )
