import pytest
from helpers import chain, cholesky_selection, hierarchy, selection
from hypothesis import settings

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
