"""The benchmarks of cascades and guarantees, run once on a little generated data."""

import cascade
import guarantees
import pytest


@pytest.mark.parametrize("name", cascade.BENCHMARKS)
def test_cascade(name, monkeypatch):
    monkeypatch.setattr(cascade, "PRICES", cascade.PRICES[:1])
    monkeypatch.setattr(cascade, "CREDIT_PRICES", cascade.CREDIT_PRICES[:2])
    ratios = cascade.BENCHMARKS[name](None, [0])
    assert min(ratios) > 0
    assert name == "latency" or max(ratios) < 1.5


@pytest.mark.parametrize("name", guarantees.CASES)
def test_guarantees(name):
    _, used = guarantees.measure(name, draws=2, test_rows=8_000)
    assert 0.1 < used.max() < 1.2
