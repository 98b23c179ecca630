"""The tags of the model file format, each with the dataclass that it stands for.

A tag and its field names are part of the format, whereas the class may move or be renamed.

A field may be added under the same tag if its default makes an older file behave as it did. Raise
`archive.FORMAT_VERSION` in the release that adds a field or a tag, so that an older csframe asks to
be upgraded instead of calling the file damaged.

Any other change (a field removed, renamed, or given a new meaning) needs a new tag. The old tag
then moves to `RETIRED`, where it names a function that builds today's object from the old fields.

Every tag must occur in a file under tests/fixtures.
"""

from csframe.io.storage.records import columns, labeling, models

RECORDS = columns.RECORDS | labeling.RECORDS | models.RECORDS
RETIRED = columns.RETIRED | labeling.RETIRED | models.RETIRED
