import importlib
import zlib

import legacy

assert legacy.checksum("wheel") == zlib.crc32(b"wheel")
try:
    message = legacy.checksum("")
except RuntimeError as error:
    message = str(error)
assert "nothing to sum" in message

importlib.import_module("torch.utils.cpp_extension")  # which needs a setuptools that torch does not always require
