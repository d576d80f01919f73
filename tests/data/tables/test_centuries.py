import numpy as np
import pandas as pd
import pytest

from jaxda.data.tables.encoder import TableEncoder


@pytest.mark.parametrize("years", [range(1938, 2005), range(1995, 2031), range(1955, 1990)])
def test_years_of_two_digits_keep_their_order(read, years):
    days = pd.to_datetime([f"{year}-03-25" for year in years])
    table = read("born,x\n" + "".join(f"{day:%d/%m/%y},{day.year % 3}\n" for day in days))
    encoder = TableEncoder.fit(table, table, robust=True, revision=2)
    column, cells = next(encoder.cells(table))
    np.testing.assert_array_equal(column.values(cells), (days - pd.Timestamp(0)).total_seconds())
