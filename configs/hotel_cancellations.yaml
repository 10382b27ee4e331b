# Will a booking be cancelled? data/README.md says where the data is published. Then:
#   xaudit run configs/hotel_cancellations.yaml --set data.path=hotel_bookings.csv.gz
name: Hotel cancellations

about:
  purpose: Estimate, before arrival, the chance that a booking is cancelled.
  limits: Two hotels in Portugal, with arrivals from July 2015 to August 2017.

data:
  path: data/hotel_bookings.csv.gz
  target: is_canceled
  drop:
    - reservation_status  # these two give the answer away
    - reservation_status_date
    - assigned_room_type  # these two are only known at check-in
    - required_car_parking_spaces
  types: {agent: categorical, company: categorical}
  dates:
    arrival_date: [arrival_date_year, arrival_date_month, arrival_date_day_of_month]

# Many bookings repeat another exactly, so a random split would flatter the model.
split: {method: time, column: arrival_date}

models:
  lightgbm:
    type: lightgbm
    params: {n_estimators: 200}
  linear: {type: linear}

explain:
  counterfactuals:
    immutable:
      - hotel
      - country
      - arrival_date_year
      - arrival_date_month
      - arrival_date_week_number
      - arrival_date_day_of_month
      - is_repeated_guest
      - previous_cancellations
      - previous_bookings_not_canceled

report:
  units: {lead_time: days, adr: per night}
