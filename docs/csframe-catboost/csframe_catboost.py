"""A CatBoost backend for csframe."""

from pathlib import Path
from tempfile import TemporaryDirectory

import csframe

LOSSES = {"binary": "Logloss", "multiclass": "MultiClass", "regression": "RMSE"}


@csframe.hookimpl
def register_backends(register):
    register("catboost", CatBoost)


class CatBoost:
    in_auto = True

    def __init__(self, n_estimators=200, learning_rate=0.1, max_depth=6):
        import catboost  # here, so that only those who ask for it wait for it

        self.new = catboost.CatBoost
        self.params = {"iterations": n_estimators, "eta": learning_rate, "depth": max_depth}

    def fit(self, task):
        own = {"loss_function": LOSSES[task.kind], "random_seed": task.seed}
        quiet = {"thread_count": task.threads, "verbose": False, "allow_writing_files": False}
        booster = self.new(self.params | own | quiet)
        return Model(booster.fit(task.X, task.y, sample_weight=task.weights))

    def restore(self, state):
        return Model(self.new().load_model(blob=state["cbm"]))


class Model:
    def __init__(self, booster):
        self.booster = booster

    def predict(self, X):
        return self.booster.predict(X, prediction_type="RawFormulaVal", thread_count=1)

    def state(self):
        with TemporaryDirectory() as folder:
            self.booster.save_model(f"{folder}/model")
            return {"cbm": Path(folder, "model").read_bytes()}
