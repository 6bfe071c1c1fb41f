"""Covariances of the least-squares optimum, and the tests that follow from them."""
