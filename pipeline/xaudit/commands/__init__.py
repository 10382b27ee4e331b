"""What each command does. A command's module or folder has the command's name.

- `cli/` declares the flags, prints the outcome, and sets the exit code.
- `api.py` has `xaudit.run` and `xaudit.monitor`, which the command line calls as well.
- `shared/` has the steps that several commands have in common, such as writing a run's folder.
- A command with a folder starts in the folder's `steps.py`.

`run/` makes an audit, and the commands that need a part of an audit call its steps: `validate`,
`init`, `reproduce`, `remedy` and `explain`. `demo`, `cache`, `schema` and `sign` are so short that
they lie wholly in `cli/`.
"""
