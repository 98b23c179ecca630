"""The records of an active learner."""

RECORDS = {
    "campaign": "csframe.active.campaign:Campaign",
    "ignorant": "csframe.active.campaign:EvenOdds",
    "ledger": "csframe.active.ledger:Ledger",
    "pool": "csframe.active.pool:Pool",
}

RETIRED: dict[str, str] = {}
