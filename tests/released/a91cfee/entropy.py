"""A rule that asks for the row whose class is most in doubt, for its price."""

from scipy.stats import entropy

import csframe
from csframe.protocols import Appraisal


@csframe.hookimpl
def register_rules(register):
    register("entropy", Entropy)


class Entropy:
    def appraise(self, situation):
        chances = situation.model.predict_proba(situation.data.X[situation.candidates])
        return Appraisal(entropy(chances, axis=1) / (situation.prices + 1e-9))
