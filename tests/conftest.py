import functools
import pickle

import pytest
from helpers import chain, cholesky_selection, hierarchy, selection
from hypothesis import settings
from nuts_references import NutsReference

from bayescorr.posteriors.selection import posterior

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    return chain(120, 8)


@pytest.fixture(scope="session")
def hierarchy_fit(data):
    return hierarchy(data)


@pytest.fixture(scope="session")
def selection_fit(data):
    return selection(data, draws=400)


@pytest.fixture(scope="session")
def cholesky_fit(data):
    return cholesky_selection(data, draws=400)


@pytest.fixture(params=["hierarchy_fit", "selection_fit", "cholesky_fit"])
def fit(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def nuts_reference(request):
    """Call it with a model and a recipe to get the stored means of this test's long NUTS run."""
    return functools.partial(NutsReference.of, request)


@pytest.fixture
def replicates(request):
    """Call it with a calibration's size in the gate. ``--long`` makes that ten times as large."""
    return lambda count: 10 * count if request.config.getoption("--long") else count


@pytest.fixture(scope="session", autouse=True)
def _exact_posteriors_once():
    """Many tests compare their chains with the same enumeration."""

    def remembering(function):
        known = {}

        def remembered(*arguments, **keywords):
            key = pickle.dumps((arguments, keywords))
            if key not in known:
                known[key] = function(*arguments, **keywords)
            return known[key].copy()

        return remembered

    with pytest.MonkeyPatch.context() as patch:
        for name in ("exact_precision", "exact_selection"):
            patch.setattr(posterior, name, remembering(getattr(posterior, name)))
        yield
