"""The descent of any loss on data that is too wide for the products of all pairs of terms.

It is the proximal method of multipliers (Rockafellar, 1976), with each step found by Newton's
method in the rows' slopes, as in Li, Sun and Toh's SSNAL (2018). Newton's equations hold only the
terms in use, and a lasso reads the others once a step, to see if one should come in.
"""
