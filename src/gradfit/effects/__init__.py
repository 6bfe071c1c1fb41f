"""Fixed effects: categories whose levels are fitted without a column for each.

One pass takes sums by level and the weight of each combination of levels (`tally`). The factor with
the most levels is swept out exactly (`system`), and conjugate gradient finds the effects of the
others on every column (`descent`). The rows less their effects are an ordinary problem (`within`).
"""
