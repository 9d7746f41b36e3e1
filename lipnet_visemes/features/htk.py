"""Turn stored features into the kind that an HTK model reads, as HTK does when it loads a file."""

import numpy as np

from lipnet_visemes.errors import InputError
from lipnet_visemes.features.dynamics import add_deltas
from lipnet_visemes.formats.clips import Features
from lipnet_visemes.formats.htk_kinds import Kind


def _source_kind(features: Features, target: Kind, width: int) -> Kind:
    """The file's own, or where it says nothing, the target with as many orders of deltas as its width allows."""
    if features.kind is not None and features.kind != Kind():
        return features.kind
    plain = target.qualifiers - set("NDATZ")
    guesses = [target.qualifiers - {"Z"}, *(plain | set("DAT"[:orders]) for orders in range(target.orders + 1))]
    for guess in (Kind(target.base, qualifiers) for qualifiers in guesses):
        if guess.coefficients(features.values.shape[1]) == target.coefficients(width):
            return guess
    raise InputError(f"it holds features {features.values.shape[1]} wide, but the models read {target}, {width} wide")


def as_kind(features: Features, target: Kind, width: int, window: int = 2) -> Features:
    """Drop the energies and deltas that the target lacks, add the deltas that it has, and honour _Z and _N."""
    source = _source_kind(features, target, width)
    count, values = source.coefficients(features.values.shape[1]), features.values
    if (
        count != target.coefficients(width)
        or (source.base != target.base and "USER" not in (source.base, target.base))
        or set(target.energies) - set(source.energies)
        or (source.qualifiers - target.qualifiers) & {"Z", "N", "V"}
    ):
        raise InputError(f"it holds {source}, {values.shape[1]} wide, which cannot be made {target}, {width} wide")
    assert count is not None
    if not len(values) or not np.isfinite(values).all():
        return features  # which is refused for that
    if "N" in source.qualifiers:
        values = np.insert(values, count + len(source.energies) - 1, 0, axis=1)
    kept = [*range(count), *(count + source.energies.index(name) for name in target.energies)]
    parts = [part[:, kept] for part in np.split(values, source.orders + 1, axis=1)][: target.orders + 1]
    parts[-1] = add_deltas(parts[-1], target.orders + 1 - len(parts), window)
    values = np.hstack(parts)
    if "Z" in target.qualifiers - source.qualifiers:
        centred = count + ("0" in target.qualifiers and "N" not in target.qualifiers)  # never the log energy
        values[:, :centred] -= values[:, :centred].mean(0, np.float64)
    if "N" in target.qualifiers:
        values = np.delete(values, len(kept) - 1, axis=1)
    return Features(values, features.frame_rate, target)
