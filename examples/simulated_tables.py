"""Write the simulated tables of the manual's task pages into the current folder."""

import numpy as np
import pandas as pd

random = np.random.default_rng(0)


def loans(rows: int) -> pd.DataFrame:
    """About one loan in twelve goes bad, more often with much debt or a temporary job."""
    debt, income = random.beta(2, 5, rows), random.lognormal(10.6, 0.4, rows)
    job = random.choice(["permanent", "self-employed", "temporary"], rows, p=[0.7, 0.15, 0.15])
    odds = np.exp(5 * debt + (job == "temporary") - income / 80_000 - 3.9)
    default = np.where(random.random(rows) < odds / (1 + odds), "yes", "no")
    columns = {"debt_ratio": debt.round(2), "income": income.round(-2), "job": job}
    return pd.DataFrame(columns | {"age": random.integers(21, 70, rows), "default": default})


def visits(patients: int, each: int) -> pd.DataFrame:
    """One marker says something of the illness. The others only tell patients apart."""
    own, who = random.normal(size=(patients, 8)), np.arange(patients).repeat(each)
    ill = own[:, 0] + random.normal(0, 0.8, patients) > 0
    markers = own[who] + random.normal(0, 0.2, (len(who), 8))
    table = pd.DataFrame(markers.round(2), columns=[f"marker_{k + 1}" for k in range(8)])
    return table.assign(patient=[f"P{k:03}" for k in who], ill=np.where(ill[who], "yes", "no"))


def houses(rows: int) -> pd.DataFrame:
    """The dearer a house, the more its price scatters."""
    area, built = random.integers(45, 220, rows), random.integers(1950, 2024, rows)
    district = random.choice(["centre", "north", "river"], rows)
    rate = pd.Series(district).map({"centre": 4200, "north": 2600, "river": 3400}).to_numpy()
    price = area * rate * (1 + (built - 1990) / 250) * random.lognormal(0, 0.08, rows)
    sold = pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(0, 1000, rows), "D")
    columns = {"sold": sold, "area": area, "built": built, "district": district}
    return pd.DataFrame(columns | {"price": price.round(-2).astype(int)})


def shops() -> pd.DataFrame:
    """Monthly sales of four shops of very different sizes, which peak in December."""
    sizes = pd.Series({"airport": 9000, "centre": 2500, "harbour": 400, "village": 60})
    months = pd.date_range("2020-01", "2024-12", freq="MS")
    table = pd.MultiIndex.from_product([sizes.index, months], names=["shop", "month"]).to_frame()
    month, year = table["month"].dt.month, table["month"].dt.year
    season = 1 + 0.15 * np.sin((month - 4) * np.pi / 6) + 0.4 * (month == 12)
    usual = table["shop"].map(sizes) * season * 1.06 ** (year - 2020 + month / 12)
    return table.assign(sales=(usual * random.lognormal(0, 0.05, len(table))).round().astype(int))


def offers(table: pd.DataFrame) -> pd.DataFrame:
    """The same shops with offers that lift sales by a third, and three months that are planned."""
    offer = random.random(len(table)) < 0.2
    past = table.assign(offer=offer.astype(int), sales=(table["sales"] * (1 + offer / 3)).round())
    plans = pd.DataFrame({"month": pd.date_range("2025-01", periods=3, freq="MS")})
    future = table[["shop"]].drop_duplicates().merge(plans.assign(offer=[0, 1, 0]), how="cross")
    return pd.concat([past, future])


def orders(rows: int) -> pd.DataFrame:
    """An order is returned if its comment reports a fault."""
    things = random.choice(["kettle", "lamp", "blue chair", "radio", "old clock"], rows)
    states = random.choice(["works well", "looks lovely", "came broken", "stopped working"], rows)
    ends = random.choice(["", " today", " last week", " at once", " as I said", " again"], rows)
    comments = [f"The {a} {b}{c}" for a, b, c in zip(things, states, ends, strict=True)]
    returned = np.where(np.isin(states, ["came broken", "stopped working"]), "yes", "no")
    prices = random.uniform(10, 90, rows).round(2)
    return pd.DataFrame({"comment": comments, "price": prices, "returned": returned})


def policies(rows: int) -> pd.DataFrame:
    """Young drivers and those in town claim more. Some policies ran for only part of a year."""
    age, years = random.integers(18, 80, rows), random.uniform(0.1, 1, rows).round(2)
    area = random.choice(["country", "town"], rows)
    rate = 0.15 * (1 + 3 * np.exp(-(age - 18) / 8)) * np.where(area == "town", 1.6, 1)
    return pd.DataFrame(
        {"age": age, "area": area, "years": years, "claims": random.poisson(rate * years)}
    )


def batches(rows: int) -> pd.DataFrame:
    """Heat makes a batch stronger and less pure. Purity was measured in only some batches."""
    degrees, minutes = random.uniform(60, 120, rows).round(), random.uniform(5, 60, rows).round()
    strength = 8 * degrees + 300 * np.log(minutes) + random.normal(0, 40, rows)
    purity = np.minimum(106 - degrees / 12 + random.normal(0, 0.5, rows), 100)
    purity[random.random(rows) < 0.3] = np.nan
    columns = {"degrees": degrees, "minutes": minutes, "strength": strength.round()}
    return pd.DataFrame(columns | {"purity": purity.round(1)})


if __name__ == "__main__":
    loans(1500).to_csv("loans.csv", index=False)
    loans(200).drop(columns="default").to_csv("applications.csv", index=False)
    visits(60, 6).to_csv("visits.csv", index=False)
    houses(400).to_csv("houses.csv", index=False)
    listings = {"sold": "2024-10-01", "area": [60, 120, 190], "built": [1975, 2010, 1990]}
    asked = pd.DataFrame(listings | {"district": ["north", "river", "centre"]})
    asked.assign(asking=[149_000, 560_000, 790_000]).to_csv("listings.csv", index=False)
    orders(300).to_csv("orders.csv", index=False)
    (monthly := shops()).to_csv("shops.csv", index=False)
    offers(monthly).to_csv("offers.csv", index=False)
    policies(4000).to_csv("policies.csv", index=False)
    batches(200).to_csv("batches.csv", index=False)
