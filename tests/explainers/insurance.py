"""A made-up insurance portfolio, for the tests of counts and amounts."""

import numpy as np
import pandas as pd


def policies(distribution="poisson", rows=3000, seed=0):
    """Return made-up policies, whose claims `y` follow a log-linear rate times their `years`."""
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(generator.normal(size=(rows, 2)).round(2), columns=["a", "b"])
    frame["area"] = generator.choice(list("pqr"), rows, p=[0.5, 0.3, 0.2])
    frame["years"] = generator.uniform(0.1, 1, rows).round(3)
    frame["w"] = generator.integers(1, 4, rows)
    rate = np.exp(-0.8 + 0.5 * frame.a - 0.25 * frame.b + 0.4 * (frame.area == "q"))
    counts = generator.poisson(rate * frame.years)
    frame["y"] = {
        "poisson": counts,
        "tweedie": generator.gamma(2 * counts, 150),
        "gamma": generator.gamma(3 * frame.years, 100 * rate) + 0.01,
    }[distribution]
    return frame


def options(distribution="poisson", weighted=False):
    """Return the config's `data` keys for a table of `policies`."""
    role = {"weight": "w"} if weighted else {"drop": ["w"]}
    return {"distribution": distribution, "exposure": "years", **role}
