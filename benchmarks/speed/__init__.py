"""jaxda's speed beside its peers' and the hardware's limits. docs/speed.md describes it."""
