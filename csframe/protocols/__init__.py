"""The interfaces that plugins implement, and the objects that they are given.

Each protocol has one or two required members. Optional ones are listed in its docstring, and later
versions only add to those. A plugin that needs a later version than 1 says so with a module-level
`CSFRAME_PROTOCOL`.
"""

from csframe.core.trees import Trees, dense
from csframe.core.units import Units
from csframe.protocols.encoders import Encoder, TextModel
from csframe.protocols.labeling import Appraisal, LabelingCost, Market, Rule, Situation
from csframe.protocols.methods import Job, Method, Problem, Recipe, Trainer
from csframe.protocols.space import Space, one_hot
from csframe.protocols.tasks import (
    Backend,
    Data,
    Estimator,
    Model,
    ProbabilityModel,
    Span,
    State,
    Task,
    check_settings,
)
from csframe.registry.hooks import Register
from csframe.registry.registry import PROTOCOL_VERSION as VERSION
from csframe.utils.errors import amount, whole_number

__all__ = [
    "VERSION",
    "Appraisal",
    "Backend",
    "Data",
    "Encoder",
    "Estimator",
    "Job",
    "LabelingCost",
    "Market",
    "Method",
    "Model",
    "ProbabilityModel",
    "Problem",
    "Recipe",
    "Register",
    "Rule",
    "Situation",
    "Space",
    "Span",
    "State",
    "Task",
    "TextModel",
    "Trainer",
    "Trees",
    "Units",
    "amount",
    "check_settings",
    "dense",
    "one_hot",
    "whole_number",
]
