"""The guides' examples run as they are written, and find what the text says."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.methods.support import import_nnx

ROOT = Path(__file__).parent.parent
GUIDES = ROOT / "docs" / "guides"
BLOCK = re.compile(r'^```(sh|python)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def commands(page):
    return [line for kind, _, code in blocks(page) if kind == "sh" for line in code.splitlines()]


@pytest.fixture
def follow(tmp_path):
    """Runs a guide's blocks in a stand-in for a clone, and returns what they print."""
    for folder in ("examples", "configs"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def run(name):
        printed = ""
        for kind, title, code in blocks(GUIDES / name):
            if title:
                (tmp_path / title).write_text(code, encoding="utf-8")
                continue
            done = subprocess.run(
                ["bash", "-ec", code] if kind == "sh" else [sys.executable, "-c", code],
                cwd=tmp_path,
                env=os.environ | {"PATH": path, "JAX_DISABLE_MOST_OPTIMIZATIONS": "false"},
                capture_output=True,
                encoding="utf-8",
            )
            assert done.returncode == 0, done.stderr
            printed += done.stdout
        return printed

    return run


def results(folder):
    return json.loads((folder / "results.json").read_bytes())


@pytest.mark.slow
def test_the_loop(follow, tmp_path):
    printed = follow("worse.md")
    first = results(tmp_path / "runs/new")
    grown = [shift["column"] for shift in first["shifts"]]
    assert len(grown) == 9 and all(re.search("radius|perimeter|area", name) for name in grown)
    low, high = first["estimated_range"]
    assert first["verdict"]["adapted"]
    assert low < float(re.search(r"True accuracy: ([\d.]+)%", printed)[1]) / 100 < high

    follow("labels.md")
    assert results(tmp_path / "runs/round-2")["labelled_rows"] == 100
    assert "'worst texture' seems to be broken" in follow("deploy.md").splitlines()[-1]


@pytest.mark.slow
def test_a_paper(follow, tmp_path):
    follow("papers.md")
    adapted, control = (results(tmp_path / "runs" / name) for name in ("toy", "toy-control"))
    assert adapted["target_accuracy"] > 0.95 > 0.6 > control["target_accuracy"]


@pytest.mark.slow
def test_a_method(follow):
    assert "means.py:Means" in follow("method.md")


@pytest.mark.slow
def test_a_loop_of_your_own(follow):
    import_nnx()
    own, ldc, wdgrl = map(float, re.findall(r"([\d.]+)%", follow("network.md")))
    assert min(wdgrl, ldc) > own + 10


def test_a_loop_of_your_own_needs_few_new_lines():
    scripts = {title: code.splitlines() for _, title, code in blocks(GUIDES / "network.md")}
    for name in ("wdgrl.py", "ldc.py"):
        assert len([line for line in scripts[name] if line not in scripts["plain.py"]]) <= 12


def test_the_demo_is_the_readmes_loop():
    recipe = re.search(r"^demo:.*\n((?:\t.*\n)+)", (ROOT / "Makefile").read_text(), re.MULTILINE)[1]
    in_readme = [line.partition("#")[0].strip() for line in commands(ROOT / "README.md")]
    assert recipe.replace("\t$(BIN)/", "").splitlines() == in_readme


def test_links_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}

    broken = []
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
