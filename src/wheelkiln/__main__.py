import sys

from wheelkiln.cli import main

sys.exit(main())
