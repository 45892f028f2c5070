import pytest

from transalpha.market.synthetic import synthetic_dataset


@pytest.fixture(scope="session")
def synthetic(tmp_path_factory):
    return synthetic_dataset(tmp_path_factory.mktemp("evaluation") / "dataset", stocks=40, days=20)
