"""One form for every library's tree models, and fast, exact computations on it.

The computations are kernels: functions that numba compiles to machine code. A good order in which
to read the package is:

1. `flat.py`, the form into which each library's trees are converted, and `links.py`.
2. `binned.py` and `nodes.py`, which turn that form into the arrays that all kernels take.
3. `jit.py`, which has the rules that a kernel must follow, and `simd.py`.
4. One of the jobs, each of which opens with its method: `what_if.py` for predictions on edited
   rows, `path_shap.py` and `interventional_shap.py` for SHAP values, and `branch_and_bound.py` for
   counterfactuals.
"""
