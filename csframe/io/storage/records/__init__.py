"""The tags of the file format, each with the dataclass that it stands for.

A tag and its fields are the format: a class may move or be renamed, but a change of fields takes a
new tag. The old one is then retired, and names a function that makes today's object of its fields.
"""

from csframe.io.storage.records import columns, labeling, models

RECORDS = columns.RECORDS | labeling.RECORDS | models.RECORDS
RETIRED = columns.RETIRED | labeling.RETIRED | models.RETIRED
