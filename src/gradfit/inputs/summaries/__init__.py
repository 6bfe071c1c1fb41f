"""Rows that summarise others: a label suggests one, and its numbers decide.

Most tables have none, so they get no pass of their own. `watch` looks at each chunk that a fit
reads, and ends that pass if it sees a candidate. `find` then reads the table as segments, and
judges from those, so that it makes no difference where the chunks are cut.
"""
