import unittest
import zlib

import legacy

assert legacy.checksum("wheel") == zlib.crc32(b"wheel")
with unittest.TestCase().assertRaisesRegex(RuntimeError, "nothing to sum"):
    legacy.checksum("")
