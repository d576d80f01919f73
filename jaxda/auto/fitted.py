"""Written by `python -m benchmarks.fit_auto`, from 164 tasks on 23 data sets."""

from jaxda.auto.rule import Rule

RULE = Rule(
    sharpness=3.0,
    tolerance=2.4,
    rescaled={
        "constant": -1.896,
        "rehearsed_gain": 1.016,
        "confidence_lost": 10.943,
        "confidence_regained": 1.896,
        "rescaling": 1.55,
    },
    clusters={
        "constant": -8.331,
        "rehearsed_error": -1.396,
        "confidence_lost": 0.19,
        "roughness": -0.953,
        "clustering": 2.862,
        "free_priors": -1.337,
    },
    networks={
        "constant": -1.601,
        "clustering": 2.182,
        "support": 3.146,
        "rescaling": 1.045,
        "forgetting": 0.0,
        "shares_moved": 0.0,
    },
    inverse_temperature=5.04,
    log_prior={"counts": 0.03, "table": -1.33, "wide": 1.16},
    accuracy={
        "constant": 0.041,
        "confidence": 1.005,
        "source_accuracy": 0.126,
        "skew": -2.421,
        "clusters": -0.889,
        "networks": -0.925,
        "dissent": -1.8,
    },
    accuracy_margin={"constant": -1.415, "error": 0.589, "distance": 0.869, "networks": 0.248},
    auroc={"fragility": -0.31},
    auroc_margin={"constant": -2.878, "noise": 0.113, "fragility": 7.28, "moved": 0.743},
    log_odds={"log_odds_moved": -0.308},
    log_odds_margin={"constant": 0.712, "priors_moved": 0.307, "differ": -0.194},
    claim=0.04,
)
