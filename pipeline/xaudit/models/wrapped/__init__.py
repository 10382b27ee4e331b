"""Fast paths for a model that is wrapped in a Pipeline, a calibrator or an average.

`components` takes scikit-learn's wrappers apart, and `unwrap` builds a Predictor from the pieces.
A Pipeline's transformers may run any code, so `input_map` learns what they do by probing them.
"""
