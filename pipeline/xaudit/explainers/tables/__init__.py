"""The standard tables of a model validation: grades, experience, swap sets and stress scenarios.

Like the explainers, they describe a model and raise no finding. Unlike them, they have no switch:
each is a plain `Analysis` that runs whenever it suits the target and the config. Each adds its
blocks to an existing section of the report, and a sheet to the workbook.
"""
