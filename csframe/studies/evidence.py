"""All that `evaluate` has measured, as its result and its page read it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from csframe.core.jit import Ints
from csframe.studies.decided import DecidedRows
from csframe.studies.diagnostics.asking import AskingCost
from csframe.studies.diagnostics.guarantees import GuaranteeCheck
from csframe.studies.policy import ModelRun
from csframe.studies.population import Choices, Population
from csframe.studies.rivals import Rival
from csframe.studies.segments import Segment


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """The measurements from which an `Evaluation` and its report are made.

    `decided` and `run` cover the labeled rows. `own`, the model's choices, and `everyone` cover all
    the rows, labeled or not. `priors` are the class shares to which the rows were weighted.

    `unlimited` holds the actions that the model gave all the rows before they were fitted into its
    capacity, if they had to be. `seen` is the share of the rows that were in training, and
    `altered` lists the cost columns that a Pipeline's steps changed. `notices` are the model's own
    warnings, of answers that the rows lack and of guarantees that are void.
    """

    decided: DecidedRows
    run: ModelRun
    own: Choices
    everyone: Population
    unlimited: Ints | None
    rivals: Sequence[Rival]
    segments: Sequence[Segment]
    priors: dict[Any, float] | None
    volume: float | None
    model_name: str
    seen: float
    altered: Sequence[str]
    asking: Sequence[AskingCost]
    guarantees: Sequence[GuaranteeCheck]
    notices: Sequence[str]
