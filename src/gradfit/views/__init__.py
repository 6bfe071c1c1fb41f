"""Ways to look at a result: text, plots, animation and the report."""
