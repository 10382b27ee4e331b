"""Small tools for bitsets and hashing, which several kernels share.

A bitset is an array of unsigned 64-bit words. It holds the integer i if bit `i % 64` of word
`i // 64` is set.
"""

import numpy as np

from xaudit.models.trees.jit import helper

WORD_BITS = 64
# Numba types a plain 1 as signed, and its sum with an unsigned 64-bit integer as a float.
UNSIGNED_ONE = np.uint64(1)
# This is 2**64 over the golden ratio. A product with it has well-mixed upper bits.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@helper
def word_of(member: int) -> int:
    """Return the position of the word in which a bitset keeps this member."""
    return member >> 6  # This is `member // 64`.


@helper
def bit_of(member: int) -> np.uint64:
    """Return a word in which only this member's bit is set."""
    return UNSIGNED_ONE << np.uint64(member & 63)  # This is `member % 64`.
