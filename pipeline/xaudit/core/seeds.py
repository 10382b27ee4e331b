"""Random streams that depend on what they are for, and never on the order of work.

Each use of randomness names its purpose, such as "split", and gets a seed that is a hash of that
and the run's seed. Results therefore repeat whichever stages run, and on however many threads.
"""

import hashlib

import numpy as np


def derive(seed: int, *purpose: object) -> int:
    """Return a 64-bit seed made from the run's seed and a purpose, such as `"lime", row`."""
    text = "\x1f".join(map(str, (seed, *purpose)))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "big")


def generator(seed: int, *purpose: object) -> np.random.Generator:
    """Return a new random generator for this purpose."""
    return np.random.default_rng(derive(seed, *purpose))


def sample(count: int, most: int, seed: int, *purpose: object) -> np.ndarray:
    """Return a sorted random sample of up to `most` of the positions from 0 to `count - 1`."""
    if count <= most:
        return np.arange(count)
    return np.sort(generator(seed, *purpose).choice(count, most, replace=False))
