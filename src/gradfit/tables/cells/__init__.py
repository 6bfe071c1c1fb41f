"""Cells as numbers, dates and labels."""

from typing import Any, TypeAlias

Strings: TypeAlias = Any
"""An Arrow array of text."""

Cells: TypeAlias = Any
"""One column of a block: a NumPy array of numbers or dates, or an Arrow array of any type."""
