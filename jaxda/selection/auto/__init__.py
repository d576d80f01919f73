"""`auto`: candidates, and a choice among them that needs no target label."""
