import pytest
from datasets import numeric, proportional_split


def pytest_addoption(parser):
    parser.addoption(
        "--data", help="a folder that holds satimage.csv; without it, data is generated"
    )
    parser.addoption("--small", action="store_true", help="few rows, only to see that all runs")


@pytest.fixture(scope="session")
def split(request):
    """Training rows, test rows, their labels, and a cost matrix."""
    X, y = numeric(request.config.getoption("--data"), "satimage")
    step = 10 if request.config.getoption("--small") else 1
    return proportional_split(X[::step], y[::step], 0)
