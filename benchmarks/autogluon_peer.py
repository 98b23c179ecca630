"""AutoGluon's probabilities: python autogluon_peer.py TRAIN.csv TEST.csv OUT.csv

It pins libraries of its own, so it runs in an environment of its own: `make .venv/autogluon`.
"""

import sys
import tempfile

import pandas as pd
from autogluon.tabular import TabularPredictor

if __name__ == "__main__":
    train, test = (pd.read_csv(path, dtype={"label": str}) for path in sys.argv[1:3])
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor("label", eval_metric="log_loss", path=folder, verbosity=0)
        predictor.fit(
            train,
            hyperparameters={name: {} for name in ("GBM", "XGB", "CAT", "RF", "XT")},
            num_bag_folds=5,
            num_cpus=1,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        predictor.predict_proba(test).to_csv(sys.argv[3], index=False)
