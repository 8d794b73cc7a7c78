"""Draws docs/comment.png: the comment for an example run, as GitHub's Markdown renders it.

Run it with `python docs/draw_comment.py`. It needs the dev extra, Chromium on PATH and an emoji font.
"""

import datetime
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import cmarkgfm
from PIL import Image, ImageChops, ImageOps

from wheelkiln.record import Job, RunRecord
from wheelkiln.report.markdown import render_markdown
from wheelkiln.triage import judge
from wheelkiln.triage.logs import load_rules

RUN_URL = "https://github.example/kiln-image/actions/runs/1"
LOGS = {
    "link": "decode_png.obj : error LNK2019: unresolved external symbol png_set_expand_16 referenced in decode_png",
    "loader": "ImportError: libnvjpeg.so.13: cannot open shared object file: No such file or directory",
    "network": "ReadTimeoutError: HTTPSConnectionPool(host='packages.example', port=443): Read timed out.",
}
STYLE = """
body { margin: 0; background: #fff; color: #1f2328; font: 14px/1.5 "Noto Sans", sans-serif, "Noto Color Emoji"; }
main { margin: 8px; padding: 16px; border: 1px solid #d1d9e0; border-radius: 6px; }
h2 { margin: 0 0 16px; padding-bottom: .3em; border-bottom: 1px solid #d1d9e0; }
p, ul, table, details, blockquote { margin: 0 0 12px; }
main > :last-child { margin-bottom: 0; }
ul { padding-left: 2em; }
li + li { margin-top: .25em; }
a { color: #0969da; text-decoration: none; }
code { padding: .2em .4em; border-radius: 6px; background: #eff1f3; font: 12px "Liberation Mono", monospace; }
pre { margin: 4px 0 8px; padding: 10px; border-radius: 6px; background: #f6f8fa; overflow: auto; }
pre code { padding: 0; background: none; }
table { border-collapse: collapse; }
th, td { padding: 5px 13px; border: 1px solid #d1d9e0; }
tr:nth-child(2n) { background: #f6f8fa; }
details[open] > summary { margin-bottom: 8px; }
blockquote { padding: 0 1em; border-left: .25em solid #d1d9e0; color: #59636e; }
"""


def green_cells() -> list[Job]:
    cells = []
    for system, torch, backend in itertools.product(("linux", "windows"), ("2.10", "2.11"), ("cpu", "cu128", "cu130")):
        platform = "manylinux_2_28_x86_64" if system == "linux" else "win_amd64"
        cells.append(
            Job(
                name=f"py3.12-torch{torch}-{backend}-{system}",
                conclusion="success",
                url=RUN_URL,
                proof="ran",
                wheel=f"kiln_image-0.1.0+{backend}.torch{torch}-cp312-cp312-{platform}.whl",
                reproduce=f"wheelkiln build --python 3.12 --torch {torch} --backend {backend} --os {system}",
            )
        )
    return cells


def example_comment(folder: Path) -> str:
    """A change breaks Windows with torch 2.11, while trunk is broken for cu130 and one download fails."""
    for name, line in LOGS.items():
        (folder / name).write_text(f"{line}\n", encoding="utf-8")

    def failed(cell: Job, log: str, step: str, proof: str | None = None) -> Job:
        return replace(cell, conclusion="failure", log=folder / log, step=step, proof=proof, wheel=None)

    green = green_cells()
    base = [failed(cell, "loader", "smoke", "audited") if "cu130-linux" in cell.name else cell for cell in green]
    head = [failed(cell, "link", "compile") if "2.11" in cell.name and "win" in cell.name else cell for cell in base]
    head[0:1] = [failed(head[0], "network", "provision"), replace(head[0], attempt=2)]
    base_run = RunRecord(commit="5d41f0c", url=RUN_URL, jobs=tuple(base))
    judgement = judge(
        RunRecord(commit="9b2e7a4", url=RUN_URL, artifacts_url=RUN_URL, jobs=tuple(head)),
        base=base_run,
        history=[base_run, RunRecord(commit="e83c1d9", jobs=tuple(green))],
        rules=load_rules(),
        today=datetime.date.today(),
    )
    return render_markdown(judgement)


def draw(markdown: str, folder: Path, picture: Path) -> None:
    chromium = shutil.which("chromium") or sys.exit("install Chromium, and put it on PATH as `chromium`")
    html = cmarkgfm.github_flavored_markdown_to_html(markdown, options=cmarkgfm.Options.CMARK_OPT_UNSAFE)
    page, screenshot = folder / "comment.html", folder / "screenshot.png"
    page.write_text(f"<!doctype html><meta charset=utf-8><style>{STYLE}</style><main>{html}</main>", encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={folder / 'profile'}"]
    flags += ["--window-size=900,2400", "--force-device-scale-factor=1.5", f"--screenshot={screenshot}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    subprocess.run([chromium, *flags, page.as_uri()], check=True, capture_output=True, timeout=120)

    image = Image.open(screenshot).convert("RGB")
    content = ImageChops.difference(image, Image.new("RGB", image.size, "white")).getbbox()
    framed = ImageOps.expand(image.crop(content), border=4, fill="white")
    framed.quantize(method=Image.Quantize.MAXCOVERAGE).save(picture, optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        draw(example_comment(Path(scratch)), Path(scratch), Path(__file__).with_name("comment.png"))
