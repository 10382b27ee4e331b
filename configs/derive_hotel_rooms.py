"""Derives the table for hotel_rooms.yaml: one row per night and lead time, from the bookings."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

LEAD_TIMES = range(101)


def nights_booked(bookings: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each booking and night, with the days ahead of its booking and status."""
    kept = bookings[
        (bookings["hotel"] == "City Hotel")
        & (bookings["customer_type"] == "Transient")
        & (bookings["reservation_status"] != "No-Show")
        & (bookings[["adults", "children", "babies"]].sum(axis=1) > 0)
    ]
    parts = kept[["arrival_date_year", "arrival_date_month", "arrival_date_day_of_month"]]
    arrival = pd.to_datetime(parts.astype(str).agg(" ".join, axis=1), format="%Y %B %d")
    status_date = pd.to_datetime(kept["reservation_status_date"], format="mixed")
    stay = kept.index.repeat(kept["stays_in_weekend_nights"] + kept["stays_in_week_nights"])
    # `stay` repeats a booking for each of its nights, and `offset` counts them from its arrival.
    offset = pd.Series(stay).groupby(stay).cumcount().to_numpy()
    night = arrival.loc[stay] + pd.to_timedelta(offset, unit="D")
    nights = pd.DataFrame(
        {
            "night": night.to_numpy(),
            "price": kept["adr"].loc[stay].to_numpy(),
            "booked_ahead": kept["lead_time"].loc[stay].to_numpy() + offset,
            "cancelled": kept["is_canceled"].loc[stay].to_numpy() == 1,
            "status_ahead": (night - status_date.loc[stay]).dt.days.to_numpy(),
        }
    )
    # Later nights lack the guests who arrived after the data ends.
    return nights[nights["night"] <= arrival.max()]


def rooms_table(bookings: pd.DataFrame) -> pd.DataFrame:
    """Return what was known at the end of the day, `lead_time` days before each night."""
    nights = nights_booked(bookings)
    tables = []
    for lead_time in LEAD_TIMES:
        booked = nights["booked_ahead"] >= lead_time
        cancelled = booked & nights["cancelled"] & (nights["status_ahead"] >= lead_time)
        known = {
            "rooms_booked": booked,
            "rooms_cancelled": cancelled,
            "revenue_booked": np.where(booked, nights["price"], 0),
            "revenue_cancelled": np.where(cancelled, nights["price"], 0),
            "total_rooms": ~nights["cancelled"],
        }
        by_night = pd.DataFrame(known).groupby(nights["night"]).sum().round(2)
        tables.append(by_night.reset_index().assign(lead_time=lead_time))
    table = pd.concat(tables).sort_values(["night", "lead_time"])
    dates = table["night"].dt
    return table.assign(day_of_month=dates.day, day_of_week=dates.day_name(), month=dates.month)


def main() -> None:
    """Read the bookings that the arguments name, and write the table of rooms."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bookings", type=Path)
    parser.add_argument("rooms", type=Path)
    arguments = parser.parse_args()
    if not arguments.bookings.is_file():
        parser.error(f"there is no file {arguments.bookings}")
    table = rooms_table(pd.read_csv(arguments.bookings))
    table.to_csv(arguments.rooms, index=False)
    print(f"Wrote {len(table):,} rows to {arguments.rooms}")


if __name__ == "__main__":
    main()
