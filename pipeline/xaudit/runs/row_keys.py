"""Row keys from which nobody can tell whose rows they are."""

import base64
import hashlib

import numpy as np

_SECRET_ROWS = 32


def disguised(keys: np.ndarray) -> np.ndarray:
    """Return the keys, hashed again under a secret that is stored nowhere.

    A plain key is a hash of an id or of a row's cells, so one right guess would confirm it. The
    secret is made of the first rows' keys together. Two runs that begin with the same rows, as
    those of a growing file do, therefore still give a row the same key.
    """
    from pandas.util import hash_array

    secret = hashlib.sha256(keys[:_SECRET_ROWS].tobytes()).digest()
    siphash_key = base64.b85encode(secret)[:16].decode()
    return hash_array(keys.astype(str).astype(object), hash_key=siphash_key, categorize=False)
