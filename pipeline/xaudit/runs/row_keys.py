"""Disguises row keys, so that nobody can tell from them whose rows they are.

A row's key is a 64-bit hash of its id, or else of its cells. A run stores the keys so that a later
run can find the same rows. But anyone who guesses an id can hash it and confirm the guess, so a run
that hides ids or masks columns stores disguised keys in their place.
"""

import base64
import hashlib

import numpy as np

# The secret is made from the keys of this many rows. Someone would have to guess them all at once.
_ROWS_IN_SECRET = 32
_SIPHASH_KEY_LENGTH = 16


def disguised(keys: np.ndarray) -> np.ndarray:
    """Return the keys, hashed again under a secret that is stored nowhere.

    The secret is made of the first rows' keys together. Two runs that begin with the same rows, as
    those of a growing file do, therefore still give a row the same key.
    """
    return _siphash(keys.astype(str), keys[:_ROWS_IN_SECRET].tobytes())


def under_secret(hashes: np.ndarray, secret: str) -> np.ndarray:
    """Return 64-bit hashes, hashed again so that only whoever has the secret can repeat that."""
    return _siphash(hashes.astype("<u8").view("S8"), secret.encode())


def _siphash(texts: np.ndarray, secret: bytes) -> np.ndarray:
    """Return a keyed hash of each text."""
    from pandas.util import hash_array  # Reading a run does not otherwise need pandas.

    siphash_key = base64.b85encode(hashlib.sha256(secret).digest())[:_SIPHASH_KEY_LENGTH].decode()
    # pandas uses its keyed hash, SipHash, only for an array of Python objects.
    return hash_array(texts.astype(object), hash_key=siphash_key, categorize=False)
