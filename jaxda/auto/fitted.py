"""Written by `python -m benchmarks.fit_auto`, from 191 tasks on 25 data sets."""

from jaxda.auto.rule import Rule

RULE = Rule(
    sharpness=3.0,
    tolerance=2.6,
    rescaled={
        "constant": -1.197,
        "rehearsed_gain": 1.191,
        "confidence_lost": 7.243,
        "confidence_regained": 2.354,
        "rescaling": 0.668,
    },
    clusters={
        "constant": -8.674,
        "rehearsed_error": -1.478,
        "confidence_lost": 0.384,
        "roughness": -0.983,
        "clustering": 2.942,
        "free_priors": -1.384,
    },
    networks={
        "constant": -1.652,
        "clustering": 2.166,
        "support": 3.426,
        "rescaling": 0.953,
        "shares_moved": -43.636,
    },
    inverse_temperature=5.01,
    log_prior={"counts": -0.8, "table": -1.34, "wide": 0.6},
    accuracy={
        "constant": -0.038,
        "confidence": 1.056,
        "source_accuracy": 0.106,
        "skew": -2.121,
        "clusters": -0.75,
        "networks": -1.079,
        "dissent": -1.264,
    },
    accuracy_margin={
        "constant": -1.573,
        "error": 0.586,
        "distance": 0.442,
        "networks": 0.085,
        "moved": 0.378,
    },
    auroc={"fragility": -0.217},
    auroc_margin={
        "constant": -1.776,
        "noise": 0.025,
        "fragility": 4.911,
        "moved": 0.381,
        "error": 0.321,
    },
    log_odds={"log_odds_moved": -0.321},
    log_odds_margin={"constant": 0.553, "priors_moved": 0.173, "differ": -0.087},
    claim=0.045,
)
