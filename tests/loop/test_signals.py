import numpy as np
import pytest

import jaxda
from jaxda.data import signals

pytestmark = pytest.mark.usefixtures("optimized")

Y = np.arange(240) % 3


def recordings(seed, gains=(1, 1, 1)):
    """The class is the channel that hums, at any phase. No linear model can see that."""
    random = np.random.default_rng(seed)
    hum = np.sin(np.arange(24) + random.uniform(0, 7, (240, 1)))[:, :, None] * np.eye(3)[Y][:, None]
    return np.float32((3 * hum + random.normal(size=(240, 24, 3))) * gains)


def test_a_summary_has_the_spread_of_each_channel_and_no_mere_noise():
    rows = recordings(0).reshape(240, -1)
    fitted = signals.fit_summary(rows, (24, 3))
    assert {3, 4, 5} <= {*fitted["kept"]} and not {0, 1, 2} & {*fitted["kept"]}
    quiet = np.exp(signals.summarize(rows, fitted)[Y != 0, 0]).mean()
    assert quiet == pytest.approx(np.sqrt(2 / np.pi), rel=0.05)


@pytest.mark.slow
def test_the_network_learns_windows_and_its_stages_have_names():
    config = {"method.layers": ["conv2", "pool"], "data.array": "signals"}
    model = jaxda.DomainAdaptiveClassifier("mmd", steps=100, learning_rate=0.01, config=config)
    # As whole numbers in a square, these would pass for grey images.
    x, xt = (np.uint8(np.tile(recordings(seed), 8) * 10 + 128) for seed in (0, 1))
    assert model.fit(x, Y, X_target=xt).score(xt, Y) > 0.95
    assert model.config_["model"]["name"] == "signalnet"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_auto_undoes_a_sensors_gain_and_names_the_channel(tmp_path, cli):
    import onnxruntime

    target = recordings(1, gains=(8, 1, 1))
    model = jaxda.DomainAdaptiveClassifier(steps=200, learning_rate=0.01)
    model.fit(recordings(0), Y, X_target=target)
    assert model.score(target, Y) > 0.95
    assert [shift["column"] for shift in model.selection_["shifts"]] == ["0"]
    model.refine(target[model.to_label_], Y[model.to_label_]).save(tmp_path / "model")
    assert cli("export", tmp_path / "model", "--output", tmp_path / "model.onnx")[0] == 0
    (found,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"input": target})
    np.testing.assert_allclose(found, model.predict_proba(target), atol=1e-4)


@pytest.mark.slow
def test_a_run_starts_from_a_model_of_signals(cli, tmp_path):
    np.savez(file := tmp_path / "a.npz", x=recordings(0), y=Y)
    (tmp_path / "job.toml").write_text('data = { source = "a.npz", target = "a.npz" }')
    flags = "--set=method.name=source_only", "--set=train.steps=5", "--workdir"
    train = "train", "--config", tmp_path / "job.toml", "--set=model.name=signalnet", *flags
    assert cli(*train, tmp_path / "first")[0] == 0
    status, _, errors = cli(
        "adapt", file, file, f"--set=model.from={tmp_path / 'first'}", *flags, tmp_path / "next"
    )
    assert status == 0 and "windows of shape (24, 3)" in errors
