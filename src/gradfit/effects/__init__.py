"""Fixed effects: categories whose levels are fitted without a column for each.

One pass takes sums by level and the weight of each combination of levels (`level_sums`). The factor
with the most levels is swept out exactly (`system`). Conjugate gradient finds the effects of the
others on every column (`column_effects`). The rows less their effects are then an ordinary
least-squares problem (`within`).
"""
