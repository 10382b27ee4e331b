"""Public files as they were found. They are not in the repository."""

import pandas as pd
import pytest

from configs.derive_hotel_rooms import rooms_table
from tests.helpers import NO_EXPLAINER, SHARED, compute, load, needs_shared

pytestmark = [pytest.mark.slow, needs_shared]
HOTEL = SHARED / "hotel_bookings.csv.gz"
SMALL = {"m": {"type": "lightgbm", "params": {"n_estimators": 10}}}


def real(name, target):
    return load(SHARED / "real" / name, target=target)


@pytest.mark.parametrize("name", ["telco_churn.csv", "telco_churn.xlsx"])
def test_telco(name):
    data, _ = real(name, "Churn")
    charges = data.features["TotalCharges"]
    assert (data.rows, charges.kind, charges.missing) == (
        7043,
        "numeric",
        11 * name.endswith("csv"),
    )
    assert "customerID" not in data.features


def test_the_others():
    cars, _ = real("used_cars.csv", "selling_price")
    assert (cars.rows, cars.features["engine"].kind, cars.features["engine"].unit) == (
        8128,
        "numeric",
        "CC",
    )
    coupons, _ = real("coupons.csv", "Y")
    assert coupons.rows == 12_684 and "$37500 - $49999" in coupons.features["income"].levels
    seoul, rows = real("seoul_bikes.csv", "Rented Bike Count")
    days = [seoul.columns[0].value(day) for day in (rows.X[:, 0].min(), rows.X[:, 0].max())]
    assert (seoul.rows, days) == (8760, ["2017-12-01", "2018-11-30"])
    air, _ = real("air_quality.csv", "C6H6(GT)")
    assert (air.rows, len(air.left_out[0].lines)) == (8991, 366)
    cancer, _ = real("breast_cancer.csv", "diagnosis")
    assert (cancer.rows, len(cancer.features)) == (569, 30)


def raised(results):
    return {f.check: f for f in reversed(results.models["m"].findings) if f.raised}


def test_bike_sharing_is_flagged_for_leakage():
    results = compute(
        SHARED / "real/bike_sharing.csv", NO_EXPLAINER, data={"target": "cnt"}, models=SMALL
    )
    assert results.data.rows == 731 and raised(results)["leakage"].features == [
        "casual",
        "registered",
    ]


def test_the_raw_hotel_file_fails_for_leakage_and_is_flagged_for_overlap():
    results = compute(
        HOTEL, NO_EXPLAINER, data={"target": "is_canceled"}, models=SMALL, resamples=20
    )
    assert results.data.rows == 119_390
    assert sum(part.class_rows[1] for part in results.data.parts.values()) == 44_224
    found = raised(results)
    assert (found["leakage"].status, found["leakage"].features) == ("fail", ["reservation_status"])
    assert found["overlap"].value > 0.25


def test_the_rooms_table_equals_a_count_of_one_night():
    bookings, night = pd.read_csv(HOTEL), pd.Timestamp("2016-09-14")
    table = rooms_table(bookings).set_index(["night", "lead_time"])
    b = bookings.query(
        "hotel == 'City Hotel' and customer_type == 'Transient' and reservation_status != 'No-Show'"
    )
    b = b[b.adults + b.children.fillna(0) + b.babies > 0]
    arrival = pd.to_datetime(
        b.arrival_date_year.astype(str)
        + b.arrival_date_month
        + b.arrival_date_day_of_month.astype(str),
        format="%Y%B%d",
    )
    ahead = (night - arrival).dt.days
    staying = (ahead >= 0) & (ahead < b.stays_in_weekend_nights + b.stays_in_week_nights)
    assert table.total_rooms[night].tolist() == [(staying & (b.is_canceled == 0)).sum()] * 101
    assert table.rooms_booked[night, 30] == (staying & (b.lead_time + ahead >= 30)).sum()
