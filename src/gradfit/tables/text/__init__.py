"""Delimited text: its dialect, its layout, and how it is cut into byte ranges."""
