import pytest


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr("endorank.cohort.statistics.RESAMPLES", 100)
