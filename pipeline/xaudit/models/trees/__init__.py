"""One flat form for every library's trees, and exact kernels on it.

Read `flat.py` first, then `binned.py`, which makes the arrays that all kernels take. Each kernel's
file opens with its method.
"""
