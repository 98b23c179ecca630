"""Find the labeled rows that may belong to a class of which their labelers did not know."""

import numpy as np

from csframe.active.labelers.aggregation import Aggregation
from csframe.active.similarity import Points
from csframe.core.jit import Floats
from csframe.protocols import Data

# A labeler did not know of a class if they gave this many answers for each class without naming it.
_SILENT_ANSWERS_PER_CLASS = 10
_MAX_EXAMPLES = 30  # with more, the model itself has learned the class
_NEIGHBORS = 10


def suspects(data: Data, aggregation: Aggregation) -> Floats:
    """For each answered row, from 0 to 1: how close it is to an example of a late class.

    Only the nearest neighbours of the examples count. A check that confirms one adds an example,
    so the search spreads for as long as it finds more.
    """
    answers, closeness = aggregation.answers, np.zeros(len(aggregation.rows))
    votes, size = answers.untrusted, answers.n_classes
    # The place in the log of each labeler's first answer of each class.
    first = np.full((len(answers.labelers), size), np.iinfo(np.int64).max)
    np.minimum.at(first, (votes.labeler, votes.label), votes.place)
    candidates, points = aggregation.candidates(), None
    for k in np.flatnonzero(np.isin(candidates.sum(axis=0), range(1, _MAX_EXAMPLES + 1))):
        before = votes.place < first[votes.labeler, k]
        silent = np.bincount(votes.labeler, before) >= _SILENT_ANSWERS_PER_CLASS * size
        aware = np.bincount(votes.row, ~(before & silent[votes.labeler]), len(closeness)) > 0
        if not (unaware := ~aware & ~answers.known).any():
            continue
        points = points or Points.of(data, aggregation.rows)
        distances = points.distances(points[np.flatnonzero(candidates[:, k])])
        nearest = np.argsort(distances, axis=0, kind="stable")[: _NEIGHBORS + 1]
        by_rank = np.broadcast_to(1 - np.arange(len(nearest)) / (2 * _NEIGHBORS), nearest.T.shape)
        np.maximum.at(closeness, nearest.T, by_rank * unaware[nearest.T])
    return closeness
