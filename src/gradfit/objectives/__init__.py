"""Costs to minimise: losses and penalties, in standardised coordinates."""
