# The validation of a scorecard: xaudit run configs/scorecard.yaml. The dates are made up.
name: Application scorecard

about:
  version: "2025"
  purpose: Decide applications for consumer credit.
  limits: An example on public teaching data. Not for real lending.
  tier: 1
  tier_reasons: It decides on people's applications without a review.
  developer: Retail analytics
  validator: Model risk

data:
  path: data/applications.csv
  target: Status
  positive: bad
  drop: [Age, Marital]
adverse: bad
split: {method: time, column: Applied, test: 0.5}  # The scorecard was built on 2025.
periods: {every: quarter}

models:
  card:
    scorecard: data/points.csv
    scaling: {points: 600, odds: 10, double: 20}  # 10 good to 1 bad at 600 points
    threshold: 545  # Applications with fewer points are declined.
    trained_on_data: true
grades: [530, 545, 560, 580, 600]

checks:
  protected: [Age, Marital]
  bands: {Age: [25, 62]}
  controls: [Seniority, Income, Records]
  findings:
    - id: default-definition
      summary: The definition of a bad loan is not documented.
      owner: Retail risk
      due: 2027-03-31

report:
  units: {Age: years, Seniority: years}
