from jaxda.auto.rule import Rule

RULE = Rule(3.0, 2.8)
