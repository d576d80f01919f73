"""Written by `python -m benchmarks.fit_auto`, from 165 tasks on 20 data sets."""

from jaxda.assess.rule import Rule

RULE = Rule(
    sharpness=3.0,
    tolerance=4.0,
    merit={
        "constant": -1.472,
        "clustering": 2.329,
        "support": 2.636,
        "rescaling": 1.221,
        "forgetting": -2.681,
        "shares_moved": -0.28,
    },
    boldness=3.0,
    lean={"counts": 0.0, "table": -1.0, "wide": 1.5},
    probe={"counts": 75.0, "table": 0.0, "wide": 0.0},
    accuracy={
        "constant": -1.107,
        "confidence": 1.335,
        "baseline_belief": 0.02,
        "common_belief": -0.458,
        "consensus": 1.599,
    },
    spread={"constant": -1.908, "dissent": 0.253, "moved": 0.314},
    claim=0.015,
)
