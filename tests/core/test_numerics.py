"""The numerical parts, each against an outside answer."""

import numpy as np
import pytest
from scipy import stats
from sklearn.covariance import MinCovDet
from sklearn.metrics import adjusted_rand_score

from anomaly_cli.core.tabular.calibration import Calibration
from anomaly_cli.core.tabular.detectors import robust
from anomaly_cli.core.tabular.detectors.clustering import completed, fit_clusters
from anomaly_cli.core.tabular.detectors.expectation import Clusters, one_cluster
from anomaly_cli.core.tabular.features.moments import Moments, Scatter
from anomaly_cli.core.tabular.features.tails import Tails


@pytest.fixture(params=range(4))
def random(request):
    return np.random.default_rng(request.param)


def some_gaussian(random, width=4):
    root = random.normal(size=(width, width))
    return random.normal(size=width), root @ root.T + np.eye(width) / 10


def test_merged_moments_are_numpys(random):
    rows = random.normal(1e8, 1, (300, 3))
    first, second = np.split(rows, [random.integers(1, 299)])
    assert (Scatter.of(first) + Scatter.of(second)).covariance == pytest.approx(
        np.cov(rows.T, bias=True), abs=1e-7
    )
    rows[random.random(rows.shape) < 0.2] = np.nan
    merged = Moments.of(first) + Moments.of(second)
    assert merged.mean == pytest.approx(np.nanmean(rows, 0), rel=1e-14)
    assert merged.variance == pytest.approx(np.nanvar(rows, 0), rel=1e-6)


def test_expected_values_are_the_conditional_means(random):
    mean, covariance = some_gaussian(random)
    row, gaussian = random.normal(size=4), one_cluster(mean, covariance)
    for missing in (1, 2, 3):
        slopes = covariance[:missing, missing:] @ np.linalg.inv(covariance[missing:, missing:])
        expected = mean[:missing] + slopes @ (row - mean)[missing:]
        filled = gaussian.fill(np.where(np.arange(4) < missing, np.nan, row)[None])
        assert filled[0, :missing] == pytest.approx(expected)
        if missing == 1:
            deviation = np.sqrt(covariance[0, 0] - slopes @ covariance[1:, 0])
            assert gaussian.residuals(row[None], np.arange(1))[0] == pytest.approx(
                (row[0] - expected) / deviation
            )


def test_cluster_costs_are_scipys_log_densities(random):
    means, shares, covariance = (
        random.normal(size=(3, 4)),
        random.dirichlet([1] * 3),
        some_gaussian(random)[1],
    )
    rows, clusters = random.normal(size=(20, 4)), Clusters(means, shares, covariance)
    found = clusters.costs(rows) + clusters.log_determinant + 4 * np.log(2 * np.pi)
    logs = np.column_stack([stats.multivariate_normal(mean, covariance).logpdf(rows) for mean in means])
    assert found == pytest.approx(-2 * (logs + np.log(shares)))


def test_em_recovers_the_covariance_of_the_complete_rows(random):
    rows = random.multivariate_normal(*some_gaussian(random), 4000)
    rows /= rows.std(0)
    filled, hidden = completed(np.where(random.random(rows.shape) < 0.2, np.nan, rows))
    assert np.cov(filled.T) + hidden == pytest.approx(np.cov(rows.T), abs=0.04)


def test_separate_clusters_are_found(random):
    truth = random.integers(0, 3, 600)
    rows = random.normal(size=(600, 3)) + 20 * np.eye(3)[truth]
    assert adjusted_rand_score(truth, fit_clusters(rows).costs(rows).argmin(axis=1)) == 1


def test_trimming_keeps_the_rows_that_scikit_learns_mcd_keeps(random):
    rows = np.vstack([random.normal(size=(400, 3)), random.normal(6, 2, (100, 3))])
    peer = MinCovDet(support_fraction=0.75, random_state=0).fit(rows).raw_support_
    assert (robust.trim(rows, 0.75, np.zeros(3)) == peer).mean() > 0.97


def test_a_threshold_is_an_order_statistic(random):
    scores = np.sort(random.exponential(size=999))
    assert Calibration(scores).threshold(0.05) == pytest.approx(np.quantile(scores, 0.95, method="weibull"))


def test_the_chi_squared_quantile_in_the_far_tail():
    assert robust.chi2(1, 2.5e-8) == pytest.approx(stats.norm.isf(1.25e-8) ** 2)


@pytest.mark.parametrize("law", [stats.norm, stats.expon, stats.lognorm(1)])
def test_fresh_values_pass_a_tail_no_more_often_than_it_says(random, law):
    tails = Tails.of(law.rvs(size=(1000, 20), random_state=random), 0.025, 0.05, patterns=True)
    levels = tails.rarities(law.rvs(size=(20_000, 20), random_state=random)).max(axis=1)
    assert 0.001 < (levels > 2).mean() < 0.02
