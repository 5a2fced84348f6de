"""The scikit-learn estimator."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayescorr as bc
from bayescorr.covariance import HierarchyCovariance


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks([HierarchyCovariance()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_it_improves_linear_discriminant_analysis():
    data, _ = bc.simulate("factor", 1060, 50, 0)
    labels = np.arange(len(data)) % 2
    values = data.to_numpy() + 0.4 * labels[:, None]
    values[:, 0] = 1

    def accuracy(estimator):
        model = LinearDiscriminantAnalysis(solver="lsqr", covariance_estimator=estimator)
        return model.fit(values[:60], labels[:60]).score(values[60:], labels[60:])

    assert accuracy(HierarchyCovariance()) > accuracy(None) + 0.1
