"""Named arrays in safetensors files, on any store."""

from collections.abc import Mapping

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from hmltc.errors import InputError
from hmltc.storage import Location


def save_arrays(file: Location, arrays: Mapping[str, np.ndarray]) -> None:
    file.write_bytes(save({name: np.asarray(array, order="C") for name, array in arrays.items()}))


def load_arrays(file: Location) -> dict[str, np.ndarray]:
    try:
        return load(file.read_bytes())
    except SafetensorError as error:
        raise InputError(f"{file} is damaged: {error}") from None
