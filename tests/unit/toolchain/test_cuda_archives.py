"""NVIDIA's archives, from a double that has the layout and the manifest's keys of the real ones."""

import functools
import hashlib
import json
import threading
import zipfile
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from wheelkiln.errors import StepError
from wheelkiln.process import Log
from wheelkiln.toolchain import cuda_archives
from wheelkiln.toolchain.cuda_archives import add_archives

FOLDER = "cuda_nvcc-windows-x86_64-12.8.93-archive"


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    site, toolkit = tmp_path / "site", tmp_path / "toolkit"
    archive = site / "cuda_nvcc" / "windows-x86_64" / f"{FOLDER}.zip"
    archive.parent.mkdir(parents=True)
    toolkit.mkdir()

    def fetch(members, *, release="12.8.1", component="cuda_nvcc", damage=b""):
        with zipfile.ZipFile(archive, "w") as file:
            for name in members:
                file.writestr(f"{FOLDER}/{name}", "of the archive")
        path, sha256 = archive.relative_to(site).as_posix(), hashlib.sha256(archive.read_bytes()).hexdigest()
        manifest = {
            "release_label": "12.8.1",
            "cuda_nvcc": {"windows-x86_64": {"relative_path": path, "sha256": sha256}},
        }
        (site / "redistrib_12.8.1.json").write_text(json.dumps(manifest))
        archive.write_bytes(archive.read_bytes() + damage)
        add_archives(toolkit, release, [component], Log(tmp_path / "log.txt"))
        return {file.relative_to(toolkit).as_posix(): file.read_text() for file in toolkit.rglob("*.*")}

    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(cuda_archives, "ADDRESS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield fetch
        server.shutdown()


def test_an_archive_is_merged_into_the_toolkit_and_writes_through_no_link(fetch, tmp_path):
    (tmp_path / "toolkit" / "include").mkdir()
    (tmp_path / "toolkit" / "include" / "cuda.h").write_text("of the wheel")
    assert fetch(["bin/", "bin/nvcc.exe", "nvvm/bin/cicc.exe", "include/cuda.h"]) == {
        "bin/nvcc.exe": "of the archive",
        "nvvm/bin/cicc.exe": "of the archive",
        "include/cuda.h": "of the wheel",
    }


@pytest.mark.parametrize(
    ("member", "options", "words"),
    [
        ("bin/nvcc.exe", {"damage": b"!"}, "has the SHA-256"),
        ("bin/nvcc.exe", {"release": "12.8.9"}, r"cannot download .*redistrib_12\.8\.9\.json.*404"),
        ("bin/nvcc.exe", {"component": "cuda_cudart"}, "does not list .*cuda_cudart"),
        ("../nvcc.exe", {}, "outside the toolkit"),
    ],
)
def test_a_wrong_download_is_refused_and_not_unpacked(fetch, tmp_path, member, options, words):
    with pytest.raises(StepError, match=words):
        fetch([member], **options)
    assert not list(tmp_path.rglob("*.exe"))
