"""Reading and writing table files: CSV, JSON Lines, Parquet and xlsx.

A reader finds the table and keeps each cell's type; `csframe.data` then parses the text. Anything
that a reader assumes or skips is reported as a warning.
"""
