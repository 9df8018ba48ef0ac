"""Generated tables with dates, text and codes, whose true signal is known."""

import numpy as np
import pandas as pd

GOOD, BAD = ["superb", "lovely", "sturdy"], ["awful", "broken", "flimsy"]
FILLER = [
    "the",
    "it",
    "was",
    "very",
    "quite",
    "and",
    "but",
    "box",
    "parcel",
    "colour",
    "size",
    "came",
    "today",
    "again",
    "for",
    "my",
    "son",
]


def reviews(rows, seed=0, good=GOOD, bad=BAD, filler=FILLER, space=" "):
    """One word in each text tells its label."""
    random = np.random.default_rng(seed)
    liked = random.random(rows) < 0.5
    texts = [
        space.join(
            random.permutation([*random.choice(filler, 6), random.choice(good if k else bad)])
        )
        for k in liked
    ]
    return pd.DataFrame({"review": texts}), np.where(liked, "liked", "disliked")


def orders(rows, seed=0, shops=400):
    """A date, a code and a number, and the target's true mean."""
    random, effects = np.random.default_rng(seed), np.random.default_rng(99).normal(size=shops)
    when = pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(730 * 24, size=rows), "h")
    shop, size = random.integers(shops, size=rows), random.normal(size=rows)
    truth = effects[shop] + size + 2 * (when.day_of_week >= 5) + np.sin(when.hour / 24 * 2 * np.pi)
    frame = pd.DataFrame({"when": when, "shop": [f"S{k}" for k in shop], "size": size})
    return frame, np.asarray(truth)


def sales(days, seed=0):
    """A daily series with a trend, a week, a season and a holiday, and its true mean."""
    date = pd.date_range("2020-01-01", periods=days)
    week = np.array([0, 1, 1, 2, 6, 12, -8])[date.day_of_week]
    truth = 100 + 0.02 * np.arange(days) + week + 6 * np.sin(2 * np.pi * date.day_of_year / 365)
    truth = np.asarray(truth - 30 * ((date.month == 12) & (date.day == 25)))
    return (
        pd.DataFrame({"date": date}),
        truth + np.random.default_rng(seed).normal(size=days),
        truth,
    )
