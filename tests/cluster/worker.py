"""Runs several commands in one process, which saves the tests a start-up for each.

Images are streamed, however few they are, and each read of some is reported.
"""

import json
import os
import sys

import jax

from jaxda.cli import main
from jaxda.data.images import encoder as image_encoder
from jaxda.training import feed

feed.fits = lambda shape, dtype: len(shape) == 2
decode = image_encoder._EncodedImages.__getitem__


def reporting(self, rows):
    images = decode(self, rows)
    os.write(2, f"process {jax.process_index()} read {len(images)} images\n".encode())
    return images


image_encoder._EncodedImages.__getitem__ = reporting

for arguments in json.loads(sys.argv[1]):
    try:
        main(arguments)
    except SystemExit as end:
        if end.code:
            raise
