"""The records of an active learner."""

RECORDS = {
    "ignorant": "csframe.active.campaign:UniformModel",
    "labeling-log": "csframe.active.ledger:Ledger",
    "labeling-pool": "csframe.active.pool:Pool",
    "labeling-run": "csframe.active.campaign:Campaign",
    "log-probabilities": "csframe.active.final:LogProbabilities",
}

RETIRED = {
    "campaign": "csframe.active.released:campaign",
    "ledger": "csframe.active.released:ledger",
    "pool": "csframe.active.released:pool",
}
