"""Exponential, sigmoid and logarithm for kernels. A call to the C library would keep a loop from being vectorised.

They are inlined, and right to a few parts in ten million. As with `simd.py`, Numba does not notice a change to
this file in the kernels that use it.
"""

import numba
import numpy as np

_ONE = np.float32(1)
_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127
_MAX_EXPONENT = np.float32(80)  # Float32 overflows a little past this.
_LOG2_E = np.float32(1 / np.log(2))
_LN_2_HIGH = np.float32(355 / 512)  # It has few bits, so that its multiples are exact.
_LN_2_LOW = np.float32(np.log(2) - 355 / 512)
_ROOT_HALF_BITS = np.float32(0.5**0.5).view(np.int32)
_EXP_SERIES = tuple(np.float32(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1, 1))
_ARTANH_SERIES = tuple(np.float32(2 / odd) for odd in (9, 7, 5, 3, 1))


@numba.njit(forceinline=True, error_model="numpy")
def exp(x: np.float32) -> np.float32:
    """It levels off before it would overflow."""
    exponent = min(max(x, -_MAX_EXPONENT), _MAX_EXPONENT)
    twos = np.rint(exponent * _LOG2_E)
    rest = exponent - twos * _LN_2_HIGH - twos * _LN_2_LOW
    power = np.float32(0)
    for coefficient in _EXP_SERIES:
        power = power * rest + coefficient
    two_to_the_twos = np.int32((np.int32(twos) + _EXPONENT_BIAS) << _MANTISSA_BITS).view(np.float32)
    return power * two_to_the_twos


@numba.njit(forceinline=True, error_model="numpy")
def sigmoid(x: np.float32) -> np.float32:
    return _ONE / (_ONE + exp(-x))


@numba.njit(forceinline=True, error_model="numpy")
def log(x: np.float32) -> np.float32:
    """Of a positive, normal number. With m near 1, ln(2^k m) = k ln 2 + 2 artanh((m - 1) / (m + 1))."""
    bits = np.float32(x).view(np.int32)
    twos = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS)
    mantissa = np.int32(bits - (twos << _MANTISSA_BITS)).view(np.float32)
    ratio = (mantissa - _ONE) / (mantissa + _ONE)
    series = np.float32(0)
    for coefficient in _ARTANH_SERIES:
        series = series * (ratio * ratio) + coefficient
    return np.float32(twos) * _LN_2_HIGH + (np.float32(twos) * _LN_2_LOW + ratio * series)
