"""One run through the loop: planning it, its `Run`, and the commands on its folder."""
