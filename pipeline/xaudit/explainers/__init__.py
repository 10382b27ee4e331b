"""The methods that describe a model. Unlike the checks, they never judge it.

Each method has one file or folder, which holds its settings, its stored record, its computation
and its part of the report. `base.py` says what a method declares, and `catalog.py` lists them all.

A computation is a pure function of `subject`, the model under audit, and of the method's settings.
The shapes of arrays are written with named axes, such as [row, output]. A model has one output for
each class if there are more than two classes, and otherwise a single output. A *free* feature is
one that is not derived from others by a formula, and `subject.data.free` lists their columns.
"""
