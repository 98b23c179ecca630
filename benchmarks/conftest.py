import pytest
from workloads import Inputs


def pytest_addoption(parser):
    parser.addoption(
        "--data", help="a folder that holds satimage.csv; without it, data is generated"
    )
    parser.addoption("--small", action="store_true", help="few rows, only to see that all runs")


@pytest.fixture(scope="session")
def inputs(request):
    return Inputs(request.config.getoption("--data"), request.config.getoption("--small"))


@pytest.fixture(scope="session")
def split(inputs):
    return inputs.split
