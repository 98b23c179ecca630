"""The records of an active learner."""

RECORDS = {
    "ignorant": "csframe.active.training:UniformModel",
    "labeling-log": "csframe.active.ledger:Ledger",
    "labeling-pool": "csframe.active.pool:Pool",
    "labeling-run": "csframe.active.run:LabelingRun",
    "log-probabilities": "csframe.active.export:LogProbabilities",
}

RETIRED = {
    "campaign": "csframe.active.released:campaign",
    "ledger": "csframe.active.released:ledger",
    "pool": "csframe.active.released:pool",
}
