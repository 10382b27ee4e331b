"""`xaudit monitor`: scores new rows with an audited model, and holds them against the audit.

The checks are those of an audit. Monitoring adds only the reading in batches, the periods (months,
by default) and the history. `steps` runs the whole, and is the place to start. In order:

1. `request` checks the arguments, and `audited` opens what the audit stored about the model.
2. `reading` scores the rows batch by batch, and gathers them by period.
3. `history` joins any late labels, and adds the rows that earlier runs brought for the periods.
4. `measuring` computes each period's figures.
5. `judging` runs the checks on each period.
6. `history` joins these periods to those of earlier runs, and follows each finding through them.
7. `concluding` calls steps 3 to 6, and assembles results.json.
"""
