import pytest

from jaxda.config.request import Request
from jaxda.errors import InputError
from jaxda.sweep.grid import load_grid
from jaxda.sweep.groups import family

DATA = '[data]\nsource = "toy:source"\ntarget = "toy:target"\n'


@pytest.fixture
def grid(tmp_path):
    def load(sweep, *overrides, base=""):
        (tmp_path / "grid.toml").write_text(f"{DATA}{base}\n[sweep]\n{sweep}")
        return load_grid(tmp_path / "grid.toml", overrides).points

    return load


def test_keys_apply_only_to_the_methods_that_have_them(grid):
    points = grid(
        'method.name = ["source_only", "wdgrl", "tca"]\n"method.weight" = [0.5, 2, 2.0]\n'
        "train.learning_rate = [0.01]",
        base="[method]\ngamma = 3.0",
    )
    assert [point.name for point in points] == [
        "method.name=source_only,train.learning_rate=0.01",
        "method.name=wdgrl,method.weight=0.5,train.learning_rate=0.01",
        "method.name=wdgrl,method.weight=2,train.learning_rate=0.01",
        "method.name=tca",
    ]
    assert [point.config.method.get("gamma") for point in points] == [None, 3, 3, None]


def test_a_key_that_changes_nothing_is_pointed_out(grid, monkeypatch):
    warnings = []
    monkeypatch.setattr(
        "jaxda.sweep.grid._log.warning", lambda text, *args: warnings.append(text % args)
    )
    assert len(grid("pretrain.steps = [1, 2]")) == 1
    assert warnings == ["sweep.pretrain.steps changes nothing for wdgrl"]


def test_overrides_replace_a_list_or_fix_its_key(grid):
    points = grid("seed = [0, 1]\nmethod.weight = [1, 2]", "seed=7", 'sweep."method.weight"=[3, 4]')
    assert [(p.config.seed, p.config.method["weight"]) for p in points] == [(7, 3), (7, 4)]


def test_tables_vary_several_keys_at_once_and_empty_ones_count(grid):
    points = grid(
        'method = [{name = "mmd", weight = 3}, {name = "coral", weight = 0.5}]',
        base="[method.plus.bnm]",
    )
    methods = [point.config.method for point in points]
    assert [(m["name"], m["weight"], *m["plus"]) for m in methods] == [
        ("mmd", 3, "bnm"),
        ("coral", 0.5, "bnm"),
    ]


def test_swept_paths_start_at_the_file_and_give_distinct_plain_names(grid, tmp_path):
    entries = ["../a/b.csv", "../a_b.csv", "../A/b.csv", "x" * 200 + "/" + "y" * 200]
    points = grid(f"data.test = {entries}")
    assert points[0].config.data.test == str(tmp_path.parent / "a" / "b.csv")
    assert len({point.name.lower() for point in points}) == 4
    assert all("/" not in point.name and len(point.name) < 255 for point in points)


def test_only_seeds_and_floats_vary_within_a_family(grid):
    floats = "seed = [0, 1]\nmethod.alpha = [1, 2]\npretrain.learning_rate = [1, 2]\n"
    static = 'method.conditional_layers = [1, 2]\ntrain.optimizer = ["adam", "sgd"]'
    points = grid(floats + static, "method.name=ldc")
    assert (len(points), len({family(point.config) for point in points})) == (32, 4)


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ("", r"needs a \[sweep\] table"),
        ("seed = 3", "sweep.seed must be a list"),
        ("seed = []", "sweep.seed must be a list"),
        ("seed = [0, 1, -1]", "seed = -1"),
        ('method.weight = [1]\n"method.weight" = [2]', "given twice"),
        ('method.name = ["mmd", "tca"]\nmethod.wieght = [1]', "did you mean 'method.weight'"),
        ('method.name = ["mmd", "wdgr"]', "did you mean 'wdgrl'"),
        ('method.name = ["auto"]', "can't include it"),
        (f"seed = {[*range(99)]}\ntrain.steps = {[*range(1, 99)]}", "9,702 members.* is 4,096"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(grid, sweep, message):
    with pytest.raises(InputError, match=f"grid.toml: .*{message}"):
        grid(sweep)


def test_train_points_to_sweep(grid, tmp_path):
    grid("seed = [0]")
    with pytest.raises(InputError, match="jaxda sweep"):
        Request.from_file(tmp_path / "grid.toml")
