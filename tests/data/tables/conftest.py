import itertools

import pytest

from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.read import read_table


@pytest.fixture
def save(tmp_path):
    numbers = itertools.count()

    def save(content, name=None):
        path = tmp_path / (name or f"table{next(numbers)}.csv")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read(save):
    def read(content, name=None, **options):
        return read_table(save(content, name), TableOptions(**options))

    return read
