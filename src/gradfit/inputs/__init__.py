"""Whatever the caller passes, as parts of a matrix or a table, and which rows to keep."""
