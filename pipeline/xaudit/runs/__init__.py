"""Stores, reads, compares and signs runs.

A run is the folder that an audit or a monitoring job leaves behind. It is written once and never
changed, because a reviewer's signature covers its bytes. Its parts fit together as follows.

Writing
    A command gathers the run's files in memory. `commands/shared/publishing.py` adds the pages and
    the manifest, which lists the hash of every other file. `core/store/run_folder.py` then puts
    the files on disk, whole or not at all, and knows nothing of their content.
Content
    `analysis/schema/` declares the records in the JSON files. `formats.py` completes those with
    the keys of every explainer and check. `validation.py` turns a user's config into such a
    record, and `stored_config.py` decides how that is stored.
Reading
    `folder.py` is the one way into a finished run. It checks each file against the manifest, and
    passes the files of an older format through `migrate/`. `saved_model.py` reads a run's model,
    and `overrides.py` applies `--set` to its config.
Comparing
    `comparing.py` says what changed between two runs, with the help of `pairing.py` for the rows
    that they share and of `finding_changes.py` for their findings.
Signing
    `signing/` keeps sign-offs beside a run, verifies them, and decides on deployment.

`plugins/` loads the user's own checks and metrics, which a config names and a run records.
"""
