"""The studies of benchmarks/evidence.py still run."""

import evidence
import numpy as np
import pytest


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("study", evidence.STUDIES)
def test_a_study_prints_a_full_table(study, capsys):
    evidence.STUDIES[study](None, np.random.default_rng(0), cut=100)
    head, _, *lines = capsys.readouterr().out.strip().splitlines()
    assert {line.count("|") for line in lines} == {head.count("|")}
