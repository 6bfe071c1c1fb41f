"""Passes over the encoded rows, and the mergeable summaries that they give."""
