"""Choose a fit's columns, and learn their levels, before any design exists."""
