"""Tables for each rule by which 0.3.0 read its columns. That release wrote format_2/ from them."""

import numpy as np
import pandas as pd

K = np.arange(48)
TIMES = pd.date_range("2022-01-13 06:00", periods=48, freq="371h")
LATER = pd.DatetimeIndex(["1999-03-20 12:00", "2024-03-31 03:30", "2024-10-27 01:30", "2031-07-01"])

#: For each column, its training cells and some later ones.
COLUMNS = {
    "depth": (np.where(K % 9, np.sin(K), 999.9), np.float32([999.9, 0.5, -9999, 2])),
    "price": (np.resize([5, 9, 19, 99, 999], 48), [5, 99, 999, 49]),
    "views": ([f"{k}.5k" for k in K], ["1.2k", "850", "3k", "2,5k"]),
    "share": ([f"{k},5%" for k in K], ["12%", "0,12", "1,234%", "0"]),
    "shop_id": (K % 16 + 100, [100, 115, 999, "A7"]),
    "gene": (np.resize(["AABB", "AaBb", "aabb", "AA", "Aa", "NA"], 48), ["aabb", "aa", "NA", "Aa"]),
    "band": (pd.cut(K, [-1, 18, 65]), pd.cut([1, 20, 30, 2], [-1, 18, 65])),
    "month": (pd.period_range("2018-01", periods=48, freq="M"), LATER.to_period("M")),
    "year": (pd.period_range("1980", periods=48, freq="Y"), LATER.to_period("Y")),
    "berlin": (TIMES.tz_localize("Europe/Berlin"), LATER.tz_localize("UTC")),
    "sydney": (TIMES.tz_localize("UTC").tz_convert("Australia/Sydney"), LATER),
    "lima": (TIMES.tz_localize("America/Lima"), LATER.tz_localize("Asia/Tokyo")),
    "born": (
        pd.date_range("1951-01-13", periods=48, freq="401D").strftime("%d/%m/%y"),
        ["15/06/58", "01/02/03", "Nov 07", "2024-01-31"],
    ),
    "paid_to_date": (20_000 + K**2 * 11, [10_000, 30_000.5, 60_000, 45_000]),
    "sale_date": (TIMES.strftime("%Y%m%d").astype(int), [20240131, 20240229, 19991231, 20300101]),
    "opens": ([f"{k % 24}:30" for k in K], ["9:30 PM", "00:01", "12:00", "7:15"]),
    "title": (
        [f"senior C{'+' * (k % 3)} developer for team{k}" for k in K],
        ["C++ lead", "C# developer", "senior C", "50% remote"],
    ),
}
TRAINING, NEW = (pd.DataFrame({n: cells[k] for n, cells in COLUMNS.items()}) for k in (0, 1))
