"""Written by `python -m benchmarks.fit_auto`, from 165 tasks on 20 data sets."""

from jaxda.auto.rule import Rule

RULE = Rule(
    sharpness=3.0,
    tolerance=2.8,
    log_odds={
        "constant": -1.442,
        "clustering": 2.342,
        "support": 2.655,
        "rescaling": 1.165,
        "forgetting": -2.664,
        "shares_moved": -0.468,
    },
    inverse_temperature=5.18,
    log_prior={"counts": -0.24, "table": -1.3, "wide": 1.41},
    accuracy={
        "constant": -1.078,
        "confidence": 1.247,
        "baseline_belief": 0.01,
        "common_belief": -0.435,
        "consensus": 1.614,
    },
    spread={"constant": -2.049, "dissent": 0.209, "moved": 0.615},
    claim=0.05,
)
