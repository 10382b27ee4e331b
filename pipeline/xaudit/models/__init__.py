"""Everything that predicts: trained models, loaded models, and fast ways of evaluating them.

`model.Model` is a fitted estimator together with the encoding of its inputs. `training` makes
one from a config's `type`, and `production` from a file that the user supplies. Explainers never
see a Model's library. They work with a `predictor.Predictor`, which `fast_path` chooses.
"""
