"""Made-up fits of every shape that a picture has to cope with."""

import warnings
from functools import cache

import numpy as np
from scipy import sparse

import gradfit


def houses(n_rows=60):
    rng = np.random.default_rng(0)
    area, age = rng.uniform(40, 180, n_rows).round(), rng.uniform(0, 40, n_rows).round(1)
    district = rng.choice(["centre", "north", "south"], n_rows)
    price = 900 + 25 * area - 9 * age + 300 * (district == "centre") + rng.normal(0, 150, n_rows)
    sold = np.datetime64("2020-01-01") + (area * 7).astype(int) + rng.integers(0, 99, n_rows)
    return {
        "area": area,
        "age": age,
        "district": district,
        "sold": sold.astype(str),
        "price": price,
    }


def of_houses(*features, **options):
    return gradfit.fit(houses(), features=features or ("area", "age", "district"), **options)


def named(*names, **options):
    """The houses' area, perhaps their age, and their price, under other names."""
    table = houses()
    columns = [*(table["area"], table["age"])[: len(names) - 1], table["price"]]
    return gradfit.fit(dict(zip(names, columns, strict=True)), **options)


def with_levels(n_levels, **options):
    rng = np.random.default_rng(1)
    shop = np.r_[np.arange(3 * n_levels) % n_levels, np.full(50, n_levels - 1)]
    size = rng.uniform(0, 9, len(shop))
    sales = 3 * size + np.sin(shop) + rng.normal(size=len(shop))
    return gradfit.fit({"shop": [f"s{k}" for k in shop], "size": size, "sales": sales}, **options)


def wide_and_sparse():
    rng = np.random.default_rng(2)
    X = sparse.random_array(
        (3000, 100_000), density=1e-4, random_state=rng, format="csr", dtype=np.float32
    )
    return gradfit.fit(X, X @ rng.normal(size=100_000), l2=0.1)


def cubic_in_years(**options):
    year = np.arange(1980, 2025)
    level = 0.01 * (year - 2000.0) ** 3 + np.random.default_rng(3).normal(0, 6, len(year))
    return gradfit.fit({"year": year, "level": level}, degree=3, **options)


CASES = {
    "line": lambda: of_houses("area"),
    "many": of_houses,
    "curve": cubic_in_years,
    "curve by momentum": lambda: cubic_in_years(method="momentum"),
    "dates": lambda: of_houses("sold"),
    "category": lambda: of_houses("district"),
    "log target": lambda: of_houses("log(area)", target="log(price)"),
    "weights": lambda: of_houses("area", weights="age"),
    "no intercept": lambda: of_houses("area", fit_intercept=False),
    "nothing moves": lambda: gradfit.fit([0, 0, 0], [1, 2, 4], fit_intercept=False),
    "constant feature": lambda: gradfit.fit([7, 7, 7], [1, 2, 4]),
    "constant target": lambda: gradfit.fit([1, 2, 3], [5, 5, 5]),
    "zero target": lambda: gradfit.fit([1, 2, 3], [0, 0, 0]),
    "exact": lambda: gradfit.fit(np.arange(5, dtype=np.uint8), [3, 5, 7, 9, 11]),
    "lasso": lambda: of_houses(l1="auto"),
    "raw ridge": lambda: of_houses("area", l2=500, standardize_penalty=False),
    "positive": lambda: of_houses("area", "age", positive=True),
    "huber": lambda: of_houses("area", loss="huber"),
    "quantile": lambda: of_houses("area", loss="quantile", quantile=0.9),
    "absorbed": lambda: of_houses("area", absorb="district"),
    "stochastic": lambda: of_houses("area", method="stochastic", max_iter=30),
    "unscaled": lambda: of_houses("area", method="batch", scaling="none", max_iter=3000),
    "thinned": lambda: with_levels(400, method="batch", learning_rate=0.01, max_iter=3000),
    "wide": wide_and_sparse,
    "long names": lambda: named("floor area " * 30 + "m²", "age " * 99 + "y", "price " * 50 + "€"),
}


@cache
def fitted(case):
    with warnings.catch_warnings(action="ignore", category=gradfit.DataWarning):
        return CASES[case]()
