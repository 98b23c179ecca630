"""AutoGluon's probabilities: python autogluon_peer.py TRAIN.csv TEST.csv OUT.csv

It pins libraries of its own, so it runs in an environment of its own: `make .venv/autogluon`.
"""

import sys
import tempfile

import pandas as pd
from autogluon.tabular import TabularPredictor

MOST_CATBOOST_ROWS = 10_000  # on 25,000 rows of 5 classes, one fold took over 6 minutes

if __name__ == "__main__":
    train, test = (pd.read_csv(path, dtype={"label": str}) for path in sys.argv[1:3])
    models = ["GBM", "XGB", "CAT", "RF", "XT"]
    if len(train) > MOST_CATBOOST_ROWS:
        models.remove("CAT")
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor("label", eval_metric="log_loss", path=folder, verbosity=0)
        predictor.fit(
            train,
            hyperparameters={name: {} for name in models},
            num_bag_folds=5,
            num_cpus=1,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        predictor.predict_proba(test).to_csv(sys.argv[3], index=False)
