# How many rooms will be occupied on a night? First derive the table from the bookings:
#   python configs/derive_hotel_rooms.py hotel_bookings.csv.gz configs/data/hotel_rooms.csv
name: Hotel rooms

about:
  purpose: Forecast the rooms occupied on a night from the bookings on hand, up to 100 days ahead.
  limits: Transient guests of one city hotel, from July 2015 to August 2017.

data:
  path: data/hotel_rooms.csv
  target: total_rooms
  derived:
    rooms_net: rooms_booked - rooms_cancelled
    revenue_net: revenue_booked - revenue_cancelled
    rooms_booked_x_lead: rooms_booked * lead_time
    rooms_cancelled_x_lead: rooms_cancelled * lead_time
    rooms_net_x_lead: rooms_net * lead_time
    revenue_booked_x_lead: revenue_booked * lead_time
    revenue_cancelled_x_lead: revenue_cancelled * lead_time
    revenue_net_x_lead: revenue_net * lead_time

# All 101 rows of a night share its target.
split: {method: group, column: night}

models:
  lightgbm:
    type: lightgbm
    params: {n_estimators: 400, learning_rate: 0.05, min_child_samples: 200}
    grid: {num_leaves: [7, 31]}
    early_stopping: 30
  linear: {type: linear}

explain:
  # The first ten rows would all be of one night.
  ice: {positions: [50, 1400, 2750, 4100, 5450, 6800, 8150, 9500, 10850, 12200]}
  counterfactuals:
    percent: 10
    immutable: [lead_time, day_of_month, day_of_week, month]

report:
  labels: {total_rooms: rooms occupied}
  units: {lead_time: days}
