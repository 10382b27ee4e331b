"""The config's general keys, and the records that a run stores.

Each explainer and check adds keys and records of its own. `xaudit.runs.formats` joins those to the
classes here. The names of the fields are the keys of the stored files, so they must not change.
"""
