"""What an explainer or a check is given, and what it returns.

- `declaration` has the classes by which each states its settings, its stage and its report section.
- `planning_context` is what each knows before its stage runs.
- `model_under_audit` is what its stage works on. `grids`, `sampling` and `distance` are helpers.
- `schema` has the config's keys and the records that a run stores.
- `display` has the blocks and charts that its report section is made of.
"""
