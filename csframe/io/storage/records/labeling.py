"""The records of an active learner."""

RECORDS = {
    "active-run": "csframe.active.run:LabelingRun",
    "ignorant": "csframe.active.training:UniformModel",
    "labeling-log": "csframe.active.ledger:Ledger",
    "labeling-pool": "csframe.active.pool:Pool",
    "log-probabilities": "csframe.active.export:LogProbabilities",
}

RETIRED = {
    "campaign": "csframe.active.released:campaign",
    "labeling-run": "csframe.active.run:LabelingRun",  # without `learned_trusted`
    "ledger": "csframe.active.released:ledger",
    "pool": "csframe.active.released:pool",
}
