import numpy as np
import pytest

import jaxda


@pytest.mark.parametrize("method", ["source_only", "ldc"])
def test_it_holds_the_confidence_on_separate_classes_to_the_smoothed_label(project, method):
    project.save("source", 3 * np.eye(3, dtype=np.float32)[np.arange(150) % 3], project.labels)
    project.save("target", 3 * np.eye(3, dtype=np.float32))
    settings = ["train.label_smoothing=0.3", "train.steps=300", f"method.name={method}"]
    if method == "ldc":  # the source's phase takes it too
        settings += ["train.steps=1", "pretrain.steps=300", "pretrain.learning_rate=0.03"]
    model = jaxda.load(project.train("run", *settings, "train.checkpoint_every=0"))
    found = model.predict_proba(3 * np.eye(3, dtype=np.float32), domain="source")
    np.testing.assert_allclose(found, 0.1 + 0.7 * np.eye(3), atol=0.01)
