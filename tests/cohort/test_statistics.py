import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from endorank.cohort.statistics import Estimate, Share, by_patient, difference_of_means, mean

shares = st.integers(1, 300).flatmap(lambda total: st.builds(Share, st.integers(0, total), st.just(total)))
samples = st.lists(st.integers(-3, 3), min_size=2, max_size=40).filter(lambda values: len(set(values)) > 1)


@given(shares, shares)
def test_wilsons_interval_and_fishers_test_are_scipys(first, second):
    assert first.estimate()[1:] == pytest.approx(stats.binomtest(*first).proportion_ci(method="wilson"))
    table = [[some, total - some] for some, total in (first, second)]
    assert first.fisher_p(second) == pytest.approx(stats.fisher_exact(table).pvalue, rel=1e-6)


@given(shares, shares)
def test_a_differences_interval_holds_it_and_turns_with_it(first, second):
    value, low, high = first.minus(second)
    assert -1 - 1e-9 <= low <= value <= high <= 1 + 1e-9
    assert second.minus(first) == pytest.approx((-value, -high, -low))


@pytest.mark.parametrize(
    ("first", "second", "interval"),
    [
        ((56, 70), (48, 80), (0.0524, 0.3339)),
        ((9, 10), (3, 10), (0.1705, 0.8090)),
        ((0, 10), (0, 20), (-0.1611, 0.2775)),
    ],
)
def test_known_intervals_of_differences(first, second, interval):
    assert Share(*first).minus(Share(*second))[1:] == pytest.approx(interval, abs=1e-4)


@given(samples, samples)
def test_t_intervals_are_scipys(first, second):
    assert mean(first)[1:] == pytest.approx(stats.ttest_1samp(first, 0).confidence_interval(), abs=1e-4)
    welch = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert difference_of_means(first, second)[1:] == pytest.approx(welch, abs=1e-4)


def test_values_that_do_not_differ_claim_no_interval():
    assert mean([2]) == mean([2, 2]) == difference_of_means([3, 3], [0, 2]) == Estimate(2)
    assert by_patient(lambda rows: 1.0, ["a", "b"]) == Estimate(1)


def test_repeating_a_patients_examinations_does_not_narrow_an_interval():
    values = np.random.default_rng(0).normal(size=30)
    ids = np.arange(30).astype(str)
    once = by_patient(lambda rows: values[rows].mean(), ids)
    four_times = by_patient(lambda rows: values.repeat(4)[rows].mean(), ids.repeat(4))
    assert four_times == pytest.approx(once)
    assert once == pytest.approx(mean(values.tolist()), abs=0.05)
