"""`python -m jaxda.train --config FILE`, which is `jaxda train`."""

import sys

from jaxda.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
