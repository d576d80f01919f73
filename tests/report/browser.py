"""Opens a page in Chromium."""

import html
import json
import os
import re
import subprocess


def on_a_phone(page, tmp_path):
    """How far it overflows a narrow screen, whether its images decode, and its text."""
    # The page runs no script, so a frame around it takes the measurements.
    (tmp_path / "frame.html").write_text(
        f"""<!doctype html><meta charset="utf-8"><pre></pre>
        <iframe width="340" srcdoc="{html.escape(page)}"></iframe>
        <script>onload = () => {{
          const page = frames[0].document, root = page.documentElement;
          page.querySelectorAll("details").forEach(each => each.open = true);
          document.querySelector("pre").textContent = JSON.stringify({{
            overflow: root.scrollWidth - root.clientWidth,
            decoded: [...page.images].map(image => image.naturalWidth > 0),
            text: page.body.innerText,
          }});
        }}</script>""",
        encoding="utf-8",
    )
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    flags += [f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    dom = subprocess.run(
        ["chromium", *flags, (tmp_path / "frame.html").as_uri()],
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        check=True,
    ).stdout
    return json.loads(html.unescape(re.search(r"<pre>(.*?)</pre>", dom)[1]))
