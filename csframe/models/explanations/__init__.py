"""Why a model decided as it did, in terms of the user's own columns."""
