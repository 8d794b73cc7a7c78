"""Runs its own Python again, and writes down the exit status: wine_relay.py FILE ARGUMENT...

Wine passes on only the lowest byte, in which an access violation looks like `exit(5)`.
"""

import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    status = subprocess.call([sys.executable, *sys.argv[2:]])
    Path(sys.argv[1]).write_text(str(status), encoding="ascii")
    sys.exit(status if status < 256 else 1)
