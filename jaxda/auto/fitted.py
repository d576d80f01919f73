"""Written by `python -m benchmarks.fit_auto`, from 140 tasks on 22 data sets."""

from jaxda.auto.rule import Rule

RULE = Rule(
    sharpness=3.0,
    tolerance=2.8,
    rescaled={
        "constant": -1.798,
        "rehearsed_gain": 1.084,
        "confidence_lost": 10.226,
        "confidence_regained": 2.316,
        "rescaling": 1.254,
    },
    clusters={
        "constant": -7.939,
        "rehearsed_error": -1.256,
        "confidence_lost": 1.93,
        "roughness": -0.883,
        "clustering": 2.617,
        "free_priors": -1.272,
    },
    networks={
        "constant": -2.645,
        "clustering": 2.248,
        "support": 4.46,
        "rescaling": 1.186,
        "forgetting": 4.48,
        "shares_moved": 2.788,
    },
    inverse_temperature=4.53,
    log_prior={"table": -1.13, "wide": 1.02},
    accuracy={
        "constant": 0.046,
        "confidence": 0.998,
        "source_accuracy": 0.143,
        "skew": -2.709,
        "clusters": -0.898,
        "networks": -0.785,
        "dissent": -2.555,
    },
    accuracy_margin={
        "constant": -1.086,
        "error": 0.666,
        "distance": 0.921,
        "fragility": -1.147,
        "networks": 0.08,
    },
    auroc={"fragility": -0.308},
    auroc_margin={"constant": -2.988, "noise": 0.022, "fragility": 6.724, "moved": 0.723},
    log_odds={"log_odds_moved": -0.308},
    log_odds_margin={"constant": 0.198, "priors_moved": 0.104, "moved": 0.249},
    claim=0.05,
)
