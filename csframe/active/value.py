from csframe.active.rules import *
from csframe.core.selection import *


class Value:
    stops = True

    def appraise(self, s):
        e = expected_regret(s, s.candidates)
        r = margin_ratio(e)
        return Appraisal(per_price(r, s.prices), r * e.min(1).mean() / len(s.y))
