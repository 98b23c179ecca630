"""The tables of labeling.py run without any data. Those of embeddings would need the hub."""

import labeling
import labeling_prices
import labeling_stops
import pytest


@pytest.mark.parametrize("table", sorted(labeling.TABLES.keys() - {"text", "long-texts"}))
def test_table(table, capsys, monkeypatch):
    for name in ("SETS", "FRESH_SETS", "PAPER_SETS", "OVERLAPPING_SETS"):
        monkeypatch.setattr(labeling, name, ["generated"])
    monkeypatch.setattr(labeling_prices, "SETS", ["generated"])
    monkeypatch.setattr(labeling_stops, "GROUPS", {"tables": ([("generated", {})], (50, 200, 999))})
    labeling.main([table, "--small"])
    assert capsys.readouterr().out.count("\n| ") >= 2
