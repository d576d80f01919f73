"""What the scripts that store a release's runs share."""

import contextlib
import os
import signal
from pathlib import Path
from unittest import mock

import tomli_w

import jaxda
from jaxda import cli
from jaxda.store.folder import RunFolder

HERE = Path(__file__).resolve().parent


@contextlib.contextmanager
def new_folder(suffix=""):
    """Works in the folder `VERSION` + suffix, and leaves no path of this machine in it."""
    folder = HERE / f"{jaxda.__version__}{suffix}"
    folder.mkdir()
    with contextlib.chdir(folder):
        yield
    for path in filter(Path.is_file, folder.rglob("*")):
        if path.suffix in (".toml", ".json", ".txt"):
            text = path.read_text(encoding="utf-8")
            for place in (folder, HERE):
                text = text.replace(f"{place}/", f"{os.path.relpath(place, path.parent)}/")
            path.write_text(text, encoding="utf-8")
        assert str(HERE).encode() not in path.read_bytes(), path


def write_toml(name, content):
    Path(f"{name}.toml").write_text(tomli_w.dumps(content), encoding="utf-8")


def command(*arguments, status=0):
    try:
        cli.main(arguments)
    except SystemExit as ended:
        assert ended.code == status, arguments


def stopped(*arguments, when):
    """Runs the command, and sends it SIGTERM as it logs a record for which `when` holds."""
    log = RunFolder.log

    def log_and_signal(folder, record):
        log(folder, record)
        if when(record):
            signal.raise_signal(signal.SIGTERM)

    with mock.patch.object(RunFolder, "log", log_and_signal):
        command(*arguments, status=75)
