"""A column of labels, read as amounts in case it turns out to hold a quantity."""

import numpy as np
import pyarrow as pa

from jaxda.data.dataset import Amounts
from jaxda.data.tables.numerals import Numerals, changes_size
from jaxda.data.tables.values import as_text, clean, is_gap


def to_amounts(cells: pa.Array, decimal: str | None) -> Amounts:
    """`decimal` is the mark for cells such as 1.250, unless others show which is in use."""
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        return Amounts(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    coded = clean(as_text(cells)).dictionary_encode()
    text, numerals = coded.dictionary, Numerals.split(coded.dictionary)
    readings = {mark: numerals.numbers(mark) for mark in ".,"}
    values, fault = np.fmax(*readings.values()), ""
    shown = [
        x for x, other in (".,", ",.") if (np.isnan(readings[other]) > np.isnan(readings[x])).any()
    ]
    mark = shown[0] if len(shown) == 1 else decimal
    if (doubtful := np.abs(readings["."] - readings[","]) > 0).any():
        values = np.where(doubtful, readings[mark or "."], values)
        if not mark:
            fault = (
                f"the label {text[int(doubtful.argmax())].as_py()!r} may have a decimal mark or a "
                'separator of thousands; set data.decimal to "." or ","'
            )
    own = numerals.units[~np.isnan(values) & (values != 0)]
    units = sorted({*own} - {""})
    if len(units) > 1 or (units and changes_size(units[0]) and "" in own):
        fault = f"the labels are in {units[0]!r} and in {[*units, 'none'][1]!r}; use one unit"
    values = np.where(np.isnan(values) & ~is_gap(text), np.inf, values)
    by_row = np.append(values, np.nan)[coded.indices.fill_null(len(values)).to_numpy()]
    return Amounts(by_row, units[0] if units else "", fault)
