"""The old name of `LabelingRun`, until its last users have moved."""

from csframe.active.run import LabelingRun as Campaign
from csframe.active.training import UniformModel

__all__ = ["Campaign", "UniformModel"]
