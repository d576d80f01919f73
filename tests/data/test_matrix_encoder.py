import numpy as np
import pytest
from scipy import sparse

from jaxda.data.dataset import Dataset
from jaxda.data.matrix_encoder import MatrixEncoder
from jaxda.errors import InputError


def npz(width):
    return Dataset(f"{width}.npz", np.arange(1.0, width + 1)[None])


def svmlight(width):
    return Dataset(f"{width}.svmlight", sparse.csr_array(npz(width).inputs), open_width=True)


@pytest.mark.parametrize(
    "datasets", [[npz(4), npz(4)], [svmlight(2), svmlight(4), svmlight(3)], [svmlight(2), npz(4)]]
)
def test_files_share_one_feature_space(datasets):
    assert MatrixEncoder.fit(datasets).width == 4


@pytest.mark.parametrize("other", [npz(3), npz(5), svmlight(5)])
def test_mismatched_widths_name_both_files(other):
    with pytest.raises(InputError, match=f"4.npz has 4 features, but {other.name} has"):
        MatrixEncoder.fit([npz(4), other])


@pytest.mark.parametrize(("width", "expected"), [(2, [1, 2, 0]), (3, [1, 2, 3]), (5, [1, 2, 3])])
def test_an_svmlight_file_is_padded_or_cut_with_a_warning(width, expected, caplog):
    dataset = svmlight(width)
    assert MatrixEncoder(width=3).encode(dataset).toarray().tolist() == [expected]
    assert ("from index 3 on never occurred" in caplog.text) == (width > 3)
    assert dataset.inputs.shape == (1, width)


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (npz(2), "2.npz has 2 features, but the model takes 3"),
        (Dataset("photos", np.zeros((1, 3, 3, 3))), "photos holds images"),
    ],
)
def test_other_input_is_refused(dataset, message):
    with pytest.raises(InputError, match=message):
        MatrixEncoder(width=3).encode(dataset)
