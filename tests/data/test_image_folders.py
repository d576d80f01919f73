import numpy as np
import pytest
from PIL import Image

from jaxda.data import formats
from jaxda.data.images.encoder import ImageEncoder
from jaxda.data.read import read, read_chunks
from jaxda.errors import InputError


@pytest.fixture
def make(tmp_path):
    """Writes images whose shade is their position among the arguments."""

    def make(*names):
        for shade, name in enumerate(names):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (2, 2), shade).save(tmp_path / name, format="png")
        return str(tmp_path)

    return make


def shades(dataset):
    return ImageEncoder(size=1).encode(dataset)[:][:, 0, 0, 0].tolist()


def labels(dataset):
    return None if dataset.labels is None else dataset.labels.tolist()


def test_class_folders_in_sorted_order(make):
    dataset = read(make("dog/b.JPG", "cat/z.png", "dog/a.Jpeg", "cat/more/é 1.png"))
    assert dataset.ids.tolist() == ["cat/more/é 1.png", "cat/z.png", "dog/a.Jpeg", "dog/b.JPG"]
    assert labels(dataset) == ["cat", "cat", "dog", "dog"]
    assert shades(dataset) == [3, 1, 2, 0]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["images/cat/1.png", "images/dog/1.png"], ["cat", "dog"]),
        (["images/cat/1.png", "images/dog/1.png", "preview.png"], ["cat", "dog", None]),
        (["cat/images/1.png", "dog/images/1.png"], ["cat", "dog"]),
        (["1.png", "2.png"], None),
        (["images/1.png", "images/2.png"], None),
        (["10/a.png", "2/a.png"], [10, 2]),
        (["01/a.png", "1/a.png"], ["01", "1"]),
        (["bus/a.png", "train/a.png"], ["bus", "train"]),
    ],
)
def test_the_real_classes_are_found(make, names, expected):
    assert labels(read(make(*names))) == expected


@pytest.mark.parametrize(
    "names",
    [
        ["train/1.png", "test/1.png"],
        [f"{domain}/images/{name}/1.png" for domain in ("dslr", "web") for name in ("cat", "dog")],
    ],
)
def test_splits_and_domains_are_not_taken_for_classes(make, names):
    with pytest.raises(InputError, match="several sets of images"):
        read(make(*names))


def test_stray_files_are_passed_over(make, tmp_path):
    root = make("cat/a.png", "dog/a.png", ".ipynb_checkpoints/a.png", "__MACOSX/cat/a.png")
    for stray in ".DS_Store", "cat/._a.jpg", "cat/Thumbs.db", "notes.txt":
        (tmp_path / stray).write_text("not an image")
    (tmp_path / "empty").mkdir()
    assert read(root).ids.tolist() == ["cat/a.png", "dog/a.png"]


def test_images_of_an_unreadable_kind_draw_a_warning(make, caplog):
    assert len(read(make("a.png", "b.HEIC"))) == 1
    assert "left out b.HEIC" in caplog.text


def test_links_are_followed_but_not_round_a_loop(make, tmp_path):
    make("set/cat/a.png", "elsewhere/a.png")
    (tmp_path / "set/dog").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/cat/again").symlink_to(tmp_path / "set")
    assert read(str(tmp_path / "set")).ids.tolist() == ["cat/a.png", "dog/a.png"]


def test_a_folder_without_images(tmp_path):
    (tmp_path / "rows.csv").write_text("a,b")
    with pytest.raises(InputError, match=r"holds no images.*rows\.csv"):
        read(str(tmp_path))


def test_chunks_keep_ids_and_labels_with_their_images(make, monkeypatch):
    monkeypatch.setattr(formats, "_CHUNK_IMAGES", 2)
    first, last = read_chunks(make("a/1.png", "a/2.png", "b/3.png"))
    assert (shades(first), shades(last)) == ([0, 1], [2])
    assert (last.ids.tolist(), labels(last)) == (["b/3.png"], ["b"])


def read_list(folder, text, name="list.txt"):
    (folder / name).write_bytes(text.encode())
    return read(str(folder / name))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("my set/b 2.PNG 7\na.png 0\n", [7, 0]),
        ("\ufeff# path label\r\n\r\n my set\\b 2.PNG\t7 \r\na.png\t0", [7, 0]),
        ('"my set/b 2.PNG","sea lion"\na.png;ox;\n', ["sea lion", "ox"]),
        ("my set/b 2.PNG\na.png\n", None),
        ("my set/b 2.PNG 7\na.png\n", [7, None]),
    ],
)
def test_list_files_keep_their_order(make, tmp_path, text, expected):
    make("a.png", "my set/b 2.PNG")
    dataset = read_list(tmp_path, text)
    assert dataset.ids.tolist() == ["my set/b 2.PNG", "a.png"]
    assert shades(dataset) == [1, 0]
    assert labels(dataset) == expected


def test_a_list_may_hold_absolute_paths(make, tmp_path):
    make("lists/a.png", "a.png")
    assert shades(read_list(tmp_path / "lists", f"{tmp_path / 'a.png'} 3")) == [1]


def test_the_layout_of_mnist_m(make, tmp_path):
    make("mnist_m_train/0.png", "mnist_m_test/0.png")
    dataset = read_list(tmp_path, "0.png 5\n", "mnist_m_test_labels.txt")
    assert shades(dataset) == [1]
    np.testing.assert_array_equal(dataset.labels, np.int64([5]), strict=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.png 1\n\ngone.png 2\n", r"list.txt, line 3: there is no image at .*gone\.png"),
        ("a.png 1\na.pdf 2\n", "list.txt, line 2: expected an image's path"),
        ("# a.png 1\n", "list.txt lists no images"),
    ],
)
def test_a_faulty_list_names_the_line(make, tmp_path, text, cause):
    make("a.png")
    with pytest.raises(InputError, match=cause):
        read_list(tmp_path, text)
