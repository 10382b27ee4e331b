"""What report sections are made of, as plain data that needs neither HTML nor matplotlib.

A section's code gets a `page.Page`, and returns `blocks`, whose figures hold `chart`s.
`xaudit.report` turns those into HTML and images. `masks` and `anonymity` take personal data out.
"""
