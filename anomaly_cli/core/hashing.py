"""A checksum of each row, to know it again without keeping it."""

import zlib

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.groups import Groups

MULTIPLIER = 0x9E3779B97F4A7C15


def fingerprints(rows: Floats) -> Floats:
    """53 bits of a polynomial hash, in which NaN counts as 0. Models and states hold these."""
    words = np.ascontiguousarray(np.nan_to_num(rows) + 0.0).view(np.uint32)
    factors = np.cumprod(np.full(words.shape[1], MULTIPLIER, np.uint64))
    return np.asarray(words @ factors >> np.uint64(11), float)


def name_checksums(groups: Groups) -> Floats:
    """A number for each row's group, which is the same in every run."""
    checksums = [zlib.crc32(name.encode(errors="replace")) for name in groups.names]
    return np.array(checksums, float)[groups.codes]
