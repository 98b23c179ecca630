"""The records of a schema."""

RECORDS = {
    "encoder": "csframe.columns.schema:Schema",
}

RETIRED: dict[str, str] = {}
