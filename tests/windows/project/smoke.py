import os
import tempfile
from pathlib import Path

import plain

assert plain.answer() == 42

work = Path.cwd().parent
named = [os.environ[name] for name in ("APPDATA", "LOCALAPPDATA", "TEMP", "TMP")]
for place in map(Path, [Path.home(), tempfile.gettempdir(), *named]):
    assert place.is_relative_to(work), place
    assert place.is_dir()
assert "SYSTEM_ACCESSTOKEN" not in os.environ
