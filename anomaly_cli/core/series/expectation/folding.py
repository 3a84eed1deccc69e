"""A pattern is the median of its repeats, denoised, and kept where it predicts repeats that it has not seen.

Repeats are (lines, kinds, repeats, slots). A weekly pattern has seven kinds of day; a daily one has one.
"""

from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from anomaly_cli.core.arrays import Ints, Mask
from anomaly_cli.core.series.windows import (
    Array,
    forward_filled,
    nearer_zero,
    quantile,
    quantiles,
    zero_filled,
)

GAIN = 0.04  # in `_gains`. It is about a tenth of the error; less is not worth the risk of a frozen pattern
CHANCE_GAIN = 1.4  # divided by √cells, a gain that independent rows almost never reach
CLEAR = 3  # times the noise: what stands out this far is no accident


Part = TypeVar("Part")


@dataclass(frozen=True)
class Learnt(Generic[Part]):
    """A part of the expectation, as learnt from one panel."""

    part: Part
    optimism: Array  # added to a training row's centre, it gives the centre that was learnt without that row
    proven: bool


@dataclass(frozen=True)
class Pattern:
    entries: Array  # (lines, kinds, slots); 0 where the pattern does not pay
    held_out: Array  # for each cell, the entry that was learnt without it
    gain: Array  # (lines,)
    proven: Mask  # (lines,): it is more than the coincidence of a few repeats


def by_kind(days: Array, kinds: Ints, count: int) -> tuple[Array, Ints]:
    """(lines, days, slots) as repeats, and which repeat each day is. Kinds go from 0 to `count` − 1."""
    order = np.argsort(kinds, kind="stable")
    repeat = np.empty(len(kinds), np.intp)
    repeat[order] = np.arange(len(kinds)) - np.searchsorted(kinds[order], kinds[order])
    repeats = np.full((len(days), count, max(repeat.max() + 1, 2), days.shape[-1]), np.nan, np.float32)
    repeats[:, kinds, repeat] = days
    return repeats, repeat


def pattern_of_kinds(days: Array, kinds: Ints, count: int) -> Pattern:
    """With `held_out` in the shape of the days."""
    repeats, repeat = by_kind(days, kinds, count)
    found = pattern_of(repeats, np.arange(repeats.shape[2]) % 2 == 0)
    return replace(found, held_out=found.held_out[:, kinds, repeat])


def pattern_of(repeats: Array, first_half: Mask) -> Pattern:
    """Two-fold cross-validation: each half of the repeats is predicted by the other."""
    lines, kinds, _, slots = repeats.shape
    entries, held_out = np.zeros((lines, kinds, slots), np.float32), np.zeros(repeats.shape, np.float32)
    gain, proven = np.zeros(lines), np.zeros(lines, bool)
    tried = np.flatnonzero(_halves_agree(repeats, first_half))
    if len(tried):
        entries[tried], held_out[tried], gain[tried], proven[tried] = _validated(repeats[tried], first_half)
    return Pattern(entries, held_out, gain, proven)


def _halves_agree(repeats: Array, first_half: Mask) -> Mask:
    """A quick test that spares most lines the rest: the halves' means correlate, or share a peak."""
    present = ~np.isnan(repeats)
    bound = CLEAR * quantile(np.abs(repeats.reshape(len(repeats), 1, 1, -1)), 0.75) + 1e-3
    values, halves = zero_filled(repeats), np.array([first_half, ~first_half], np.float32)
    clipped = values.clip(-bound[..., None], bound[..., None])
    counts = np.maximum(halves @ present.astype(np.float32), 1)
    peaks, shared = ((halves @ each / counts).prod(axis=-2) for each in (values, clipped))
    variance = np.square(clipped).sum(axis=(-1, -2)) / present.sum(axis=(-1, -2))
    slots = np.count_nonzero(shared, axis=-1)
    by_chance = np.where(slots > 100, CLEAR / np.sqrt(slots) / counts.mean(axis=(-1, -2)), 0)
    correlated = shared.sum(axis=-1) / slots > np.maximum(GAIN, by_chance) * variance
    return np.asarray(correlated.any(axis=-1) | (peaks > bound**2).any(axis=(1, 2)))


def _validated(repeats: Array, first_half: Mask) -> tuple[Array, Array, Array, Mask]:
    """The fields of a `Pattern`."""
    present = ~np.isnan(repeats)
    seen = np.asarray(present.any(axis=-1))
    count = seen.sum(axis=-1, keepdims=True)
    testable = np.asarray(seen[..., first_half].any(axis=-1) & seen[..., ~first_half].any(axis=-1))[..., None]

    first, second = typical(repeats[:, :, first_half]), typical(repeats[:, :, ~first_half])
    # Two repeats have no majority, and an outage in one of them must not become the pattern.
    whole = np.where(count == 2, nearer_zero(first, second), typical(repeats))
    noise = (first - second) / 2
    whole = denoised(whole, noise) * testable
    first, second = denoised(np.stack([first, second]), noise * 2**0.5) * testable
    held_out = np.where(first_half[:, None], second[:, :, None], first[:, :, None])

    errors = repeats - held_out
    usual, large, rare = quantiles(np.abs(errors).reshape(len(errors), 1, 1, -1), 0.75, 0.98, 0.998)
    gains, cells = _gains(repeats, errors, usual), present.sum(axis=(-1, -2))
    independent = _independent_share(errors, usual)
    overall = _pays(gains.sum(axis=-1), cells.sum(axis=-1), independent)
    broad = (_pays(gains, cells, independent[:, None]) | overall[:, None])[..., None]

    # A nightly job is too few rows to move the mean error, so its slots are kept by themselves.
    agreed = np.abs(nearer_zero(nearer_zero(first, second), whole))
    sharp = (agreed > CLEAR * large) & (cells.sum(axis=-1) > 50)[:, None, None]
    kept = broad | sharp | np.roll(sharp, 1, axis=-1) | np.roll(sharp, -1, axis=-1)
    sure = broad | sharp & ((count > 4) | (agreed > CLEAR * rare))
    gain = (gains * kept.any(axis=-1)).sum(axis=-1)
    return whole * kept, held_out * kept[:, :, None], gain, sure.any(axis=(1, 2))


def _pays(gain: Array, cells: Array, independent: Array) -> Mask:
    return np.asarray(gain / cells > np.maximum(GAIN, CHANCE_GAIN / np.sqrt(cells * independent)))


def _independent_share(errors: Array, usual: Array) -> Array:
    """The effective sample size (1 − ρ) / (1 + ρ), as a share of the cells. At least 2 a repeat."""
    slots = errors.shape[-1]
    errors = zero_filled(errors.clip(-usual[..., None], usual[..., None])).reshape(len(errors), -1)
    correlation = np.vecdot(errors[:, 1:], errors[:, :-1]) / np.vecdot(errors, errors)
    return np.asarray(np.fmin(np.fmax((1 - correlation) / (1 + correlation), 2 / slots), 1))


def _gains(before: Array, after: Array, usual: Array) -> Array:
    """Σ log((|before| + usual) / (|after| + usual)) for each kind. No outlier can sway such a loss.

    What is lost on the jumps from slot to slot counts too: a running level makes up for a smooth error, but
    not for a rough one.
    """
    floor = usual[..., None] + np.float32(1e-3)

    def summed(old: Array, new: Array) -> Array:
        gains = zero_filled(np.log((np.abs(old) + floor) / (np.abs(new) + floor)))
        return np.asarray(gains.sum(axis=(-1, -2)))

    return np.asarray(summed(before, after) + np.minimum(summed(np.diff(before), np.diff(after)), 0))


def typical(repeats: Array, share: float = 0.5) -> Array:
    """That quantile for each slot. An empty slot takes the value before it, round the clock."""
    return typicals(repeats, share)[0]


def typicals(repeats: Array, *shares: float) -> list[Array]:
    found = quantiles(repeats.swapaxes(-1, -2), *shares)
    if not np.isnan(found[0]).any():
        return found
    return [zero_filled(forward_filled(np.tile(each, 2))[..., each.shape[-1] :]) for each in found]


def denoised(entries: Array, noise: Array) -> Array:
    """Wavelet shrinkage (à trous, non-negative garrote): it smooths a wave, and keeps a job's sharp edges.

    `noise` is a sample of the entries' own noise, such as the difference between two halves of the repeats.
    """
    details = np.zeros_like(entries)
    for reach in 2 ** np.arange((entries.shape[-1] // 16).bit_length()):
        smooth, smooth_noise = _blurred(entries, reach), _blurred(noise, reach)
        error = np.abs(noise - smooth_noise)
        deviation = error.mean(axis=-1, keepdims=True) * (np.pi / 2) ** 0.5
        threshold = CLEAR * np.maximum(deviation, error / 2)
        detail = entries - smooth
        details += detail * np.fmax(1 - (threshold / detail) ** 2, 0)
        entries, noise = smooth, smooth_noise
    return np.asarray(entries + details)


def _blurred(entries: Array, reach: int) -> Array:
    padded = np.concatenate([entries[..., -reach:], entries, entries[..., :reach]], axis=-1)
    return np.asarray((2 * entries + padded[..., 2 * reach :] + padded[..., : -2 * reach]) / 4)


def deviation(errors: Array) -> Array:
    """The standard deviation if they are normal, and one that outliers do not sway if not. Never 0."""
    return np.fmax(quantile(np.abs(errors), 0.68), 1e-3)


def running_median(values: Array, width: int) -> Array:
    """Of the `width` values round each one, or of the first or last so many."""
    width = min(width, values.shape[-1])
    medians = quantile(np.lib.stride_tricks.sliding_window_view(values, width, axis=-1), 0.5)
    return medians[..., np.clip(np.arange(values.shape[-1]) - width // 2, 0, medians.shape[-1] - 1)]
