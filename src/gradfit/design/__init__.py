"""From the columns of a table to the numbers of a regression, for fitting and predicting alike."""
