"""Written by `python -m benchmarks.fit_auto`, from 191 tasks on 25 data sets."""

from jaxda.auto.rule import Rule

RULE = Rule(
    sharpness=3.0,
    tolerance=2.6,
    rescaled={
        "constant": -1.176,
        "rehearsed_gain": 1.175,
        "confidence_lost": 7.176,
        "confidence_regained": 2.419,
        "rescaling": 0.651,
    },
    clusters={
        "constant": -8.605,
        "rehearsed_error": -1.451,
        "confidence_lost": 0.541,
        "roughness": -0.982,
        "clustering": 2.891,
        "free_priors": -1.378,
    },
    networks={
        "constant": -1.698,
        "clustering": 2.223,
        "support": 3.481,
        "rescaling": 0.95,
        "shares_moved": -43.0,
    },
    inverse_temperature=3.93,
    log_prior={"counts": -0.95, "table": -1.42, "wide": 0.36},
    accuracy={
        "constant": -0.058,
        "confidence": 1.069,
        "source_accuracy": 0.106,
        "skew": -2.055,
        "clusters": -0.827,
        "networks": -0.837,
        "dissent": -1.95,
    },
    accuracy_margin={
        "constant": -1.51,
        "error": 0.617,
        "distance": 0.386,
        "networks": 0.068,
        "moved": 0.367,
    },
    auroc={"fragility": -0.216},
    auroc_margin={
        "constant": -1.777,
        "noise": 0.032,
        "fragility": 4.926,
        "moved": 0.385,
        "error": 0.314,
    },
    log_odds={"log_odds_moved": -0.32},
    log_odds_margin={"constant": 0.546, "priors_moved": 0.168, "differ": -0.086},
    claim=0.045,
)
