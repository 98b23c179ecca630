"""The graph of each kind of fitted model. Each mirrors its `predict` or `predict_proba`."""

from functools import singledispatch

import numpy as np

from csframe.active.export import LogProbabilities
from csframe.core.trees import Trees
from csframe.io.onnx_graph.graph import Tensor, joined
from csframe.methods.backends.models import CERTAIN, AllClassesModel, ColumnStack, Mean
from csframe.methods.backends.views import EncodedModel
from csframe.methods.bagged import Bag
from csframe.methods.filter_tree import Knockout, rounds
from csframe.methods.regression import Costs
from csframe.methods.stacking import LOWEST, CalibratedEnsemble
from csframe.methods.vote import Vote
from csframe.models.outcomes import Outcome, Regressor
from csframe.protocols.plugin_model import PluginModel
from csframe.utils.errors import InputError


@singledispatch
def output(model: object, X: Tensor) -> Tensor:
    """The model's scores or probabilities for the features X, always with two dimensions.

    The built-in models are registered below. A plugin's model supplies its own `graph` method.
    """
    if not hasattr(model, "graph"):
        raise NotImplementedError(f"as a {type(model).__name__}, which has no graph()")
    own: Tensor = model.graph(X)
    return own


@output.register
def _plugin(model: PluginModel, X: Tensor) -> Tensor:
    try:
        return output(model.model, X)
    except NotImplementedError as reason:
        raise InputError(
            f"the {model.kind} {model.name!r} cannot be exported to ONNX {reason}; fit with a named"
            " backend, such as 'lightgbm', and its usual trees"
        ) from None


@output.register
def _trees(model: Trees, X: Tensor) -> Tensor:
    return X.trees(model)


@output.register
def _column_stack(model: ColumnStack, X: Tensor) -> Tensor:
    return joined([output(member, X) for member in model.models])


@output.register
def _mean(model: Mean, X: Tensor) -> Tensor:
    outputs = [output(member, X) for member in model.models]
    if model.weights is None:
        return _sum(outputs) / len(outputs)
    return _sum([own * weight for own, weight in zip(outputs, model.weights, strict=True)])


@output.register
def _all_classes(model: AllClassesModel, X: Tensor) -> Tensor:
    own = output(model.model, X)
    if len(model.present) == 2:
        own = _as_two_columns(own)
    place = np.full(model.n_classes, len(model.present))
    place[model.present] = np.arange(len(model.present))
    return own.beside([own.reduce("Min") - CERTAIN]).columns(place)


@output.register
def _encoded(model: EncodedModel, X: Tensor) -> Tensor:
    parts, place, width = [X], np.arange(model.width), model.width
    more: list[int] = []
    for encoding in model.encodings:
        code, (other, count) = X.columns(encoding.at), encoding.means.shape
        parts.append((code < other - 1).where(code, other - 1).look_up(encoding.means))
        place[encoding.at] = width
        more += range(width + 1, width + count)
        width += count
    return output(model.model, joined(parts).columns([*place, *more]))


@output.register
def _vote(model: Vote, X: Tensor) -> Tensor:
    """The scores of `core.votes.votes`, up to a term that is the same for every action."""
    scores, (first, second) = output(model.pairs, X), model.sides
    towards = np.eye(model.n_actions)[second] - np.eye(model.n_actions)[first]
    confidence = (scores * 0.5).op("Tanh") @ towards / (4 * model.n_actions)
    return scores.op("Sign") @ towards / 2 + confidence + model.n_actions


@output.register
def _knockout(model: Knockout, X: Tensor) -> Tensor:
    """Minus the number of matches that each action lost, which is 0 only for the winner.

    A drawn match goes to the left side.
    """
    matches = [match for matches in rounds(model.n_actions) for match in matches]
    left, right = np.zeros((2, len(matches), model.n_actions))
    for number, (first, second) in enumerate(matches):
        left[number, first] = right[number, second] = 1
    right_won = (output(model.matches, X) > 0).cast(float)
    return right_won.op("MatMul", right - left).op("Sub", right.sum(axis=0))


@output.register
def _costs(model: Costs, X: Tensor) -> Tensor:
    regrets = output(model.regrets, X)
    if model.prohibitive is not None:
        threshold, value = model.prohibitive
        regrets = (regrets > threshold).where(value, regrets)
    return (regrets + output(model.floor, X)) * model.scale


@output.register
def _calibrated_ensemble(model: CalibratedEnsemble, X: Tensor) -> Tensor:
    logs = [output(member, X).op("LogSoftmax").op("Max", LOWEST) for member in model.models]
    weighted = [own * weight for own, weight in zip(logs, model.weights, strict=True)]
    return (_sum(weighted) + model.bias).op("Softmax")


@output.register
def _log_probabilities(model: LogProbabilities, X: Tensor) -> Tensor:
    return output(model.model, X).op("Max", 1e-300).op("Log")


@output.register
def _bag(model: Bag, X: Tensor) -> Tensor:
    mean = _sum([output(member, X).op("Softmax") for member in model.models]) / len(model.models)
    return mean * (1 - model.doubt) + mean.reduce("Mean") * model.doubt


@output.register
def _regressor(model: Regressor, X: Tensor) -> Tensor:
    values = (output(model.model, X) * model.scale + model.center).op("Clip", *model.bounds)
    return values.op("Exp") if model.logged else values


@output.register
def _outcome(model: Outcome, X: Tensor) -> Tensor:
    parts = [output(one, X) * w for w, one in zip(model.weights, model.regressors, strict=True)]
    return _sum([X.repeated([model.constant]), *parts])


def _as_two_columns(scores: Tensor) -> Tensor:
    """Turn one column of log-odds s into [-s / 2, s / 2], and leave two columns as they are.

    A tensor's width is not known while the graph is built, so the graph itself looks it up.
    """
    is_one_column = (scores.op("Shape", start=1).cast(float) < 2).cast(float)
    return scores * (is_one_column * np.array([-1.5, -0.5]) + 1)


def _sum(tensors: list[Tensor]) -> Tensor:
    return sum(tensors[1:], tensors[0])
