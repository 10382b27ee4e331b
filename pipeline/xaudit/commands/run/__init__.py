"""`xaudit run`: makes an audit from a config. Start reading at `steps.py`.

An audit goes through these modules, in this order:

1. `opening.py` validates the config, and opens its plug-ins and loaded models.
   `idle_settings.py` refuses the settings that could have no effect.
2. `reading.py` reads and splits the data. `data_conflicts.py` and `confidentiality.py` check the
   config against it.
3. `plan.py` lists the stages, with `fitting.py` for each model's fit, and the engine runs them.
   `contest.py` picks the champion.
4. `concluding.py` turns the stages' records into findings and verdicts.
5. `outputs.py`, `stored_scores.py`, `stored_rows.py` and `provenance.py` make the run's files.
"""
