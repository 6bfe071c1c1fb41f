"""Cells as numbers, dates and labels."""
