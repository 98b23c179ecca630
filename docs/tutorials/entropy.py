"""Uncertainty sampling: ask for the row with the highest entropy for its price."""

from scipy.stats import entropy

import csframe
from csframe.protocols import Appraisal


@csframe.hookimpl
def register_rules(register):
    register("entropy", Entropy)


class Entropy:
    def appraise(self, situation):
        probabilities = situation.model.predict_proba(situation.data.X[situation.candidates])
        return Appraisal(entropy(probabilities, axis=1) / (situation.prices + 1e-9))
