"""What xaudit knows of each model library: how to train, save, load and inspect its models.

Each library has a subclass of `base.Library`, and a line in `catalog`. A subclass imports the
library itself only inside its methods, since some libraries are optional and all load slowly.
"""
