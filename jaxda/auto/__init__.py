"""`auto`, a learner made of learners."""
