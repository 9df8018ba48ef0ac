"""Tables on which a careless validation misleads."""

import numpy as np
import pandas as pd


def loans(rows=400, seed=0, signal=1.2):
    """About one in ten is bad, and that label sorts first."""
    rng = np.random.default_rng(seed)
    debt, income = rng.normal(size=(2, rows))
    is_bad = rng.random(rows) < 1 / (1 + np.exp(2.7 - signal * debt))
    return pd.DataFrame({"debt": debt, "income": income, "y": np.where(is_bad, "bad", "good")})


def visits(patients=30, each=5, seed=0):
    """A patient's rows are alike and share a label, which nothing else predicts."""
    rng = np.random.default_rng(seed)
    who = rng.permutation(np.arange(patients).repeat(each))
    X = rng.normal(size=(patients, 4))[who] + rng.normal(0, 0.05, (len(who), 4))
    frame = pd.DataFrame(X, columns=list("abcd"))
    return frame.assign(patient=[f"P{k:02}" for k in who], y=np.where(who % 2, "ill", "well"))


def sales(rows=120, seed=0):
    """In no order, with a trend that only the past could have shown."""
    rng = np.random.default_rng(seed)
    day, size = rng.permutation(rows), rng.normal(size=rows)
    sold = (pd.Timestamp("2023-11-20") + pd.to_timedelta(day, "D")).strftime("%d.%m.%Y")
    price = 3 * size + day / 20 + rng.normal(0, 0.3, rows)
    return pd.DataFrame({"sold": sold, "size": size, "rate": day / rows, "y": price})


def saved(frame, name="t.csv"):
    frame.to_csv(name, index=False)
    return frame
