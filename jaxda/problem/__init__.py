"""What a learner is given: encoded domains, and how inputs and outputs are read."""
