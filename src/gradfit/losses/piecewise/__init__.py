"""The exact descent of a loss that is linear on each side of zero.

It fits a sample, and takes Newton steps on all rows with the loss's corner rounded off, ever less.
Then it folds the rows far from the fit into two, as Portnoy and Koenker do, solves what is left
exactly, and checks the side of every row. If any has changed, it folds fewer and solves again.
"""
