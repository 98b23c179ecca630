"""Model selection by held-out cost, which serves `tune`, `bayes` and `auto` alike."""
