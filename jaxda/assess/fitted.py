"""Written by `python -m benchmarks.fit_auto`, from 165 tasks on 20 data sets."""

from jaxda.assess.rule import Rule

RULE = Rule(
    sharpness=3.0,
    tolerance=2.8,
    merit={
        "constant": -1.443,
        "clustering": 2.304,
        "support": 2.673,
        "rescaling": 1.145,
        "forgetting": -2.624,
        "shares_moved": -0.486,
    },
    boldness=4.55,
    lean={"counts": -0.3, "table": -1.32, "wide": 1.41},
    probe={"counts": 75.0, "table": 0.0, "wide": 0.0},
    accuracy={
        "constant": -1.123,
        "confidence": 1.284,
        "baseline_belief": 0.015,
        "common_belief": -0.461,
        "consensus": 1.656,
    },
    spread={"constant": -2.064, "dissent": 0.205, "moved": 0.599},
    claim=0.04,
)
