"""A short, seeded fuzzing of the scan check that guards the GPU decoders."""

import itertools

from e2e.fuzz import campaign
from PIL import Image

CODECS = ["jpeg_huffman", "jpeg_scan_skim", "jpeg_scan_walk", "jpeg_scans"]


def jpeg_seeds(chance):
    """Large enough to be walked in four parts."""
    picture = Image.frombytes("RGB", (20, 20), chance.randbytes(1200)).resize((200, 200), Image.Resampling.BICUBIC)
    for mode, progressive, restarts in itertools.product(("L", "RGB"), (False, True), (0, 2)):
        options = {"progressive": progressive, "restart_marker_rows": restarts, "optimize": mode == "L"}
        yield campaign.saved(picture.convert(mode), "JPEG", quality=20, **options)


def test_nothing_is_found(tmp_path, monkeypatch):
    monkeypatch.setitem(campaign.CODECS, "jpeg_scans", CODECS)
    monkeypatch.setitem(campaign.SEEDS, "jpeg_scans", jpeg_seeds)
    program = campaign.build("jpeg_scans", tmp_path)

    done = campaign.run(program, "-seed=1", "-runs=5000", capture_output=True, text=True, errors="replace")

    assert done.returncode == 0, done.stderr[-6000:]
    assert "Done 5000 runs" in done.stderr
