"""Every sentence and picture of a result: in the terminal, on the page and in JSON."""
