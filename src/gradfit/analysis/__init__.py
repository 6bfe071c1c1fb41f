"""Questions put to a fitted model: tests, scores, diagnostics, drivers and SQL."""
