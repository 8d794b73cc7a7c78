"""PNG, JPEG, WebP and GIF for PyTorch, with the interface of torchvision.io."""

from ._decode import decode_gif, decode_image, decode_jpeg, decode_png, decode_webp, read_image
from ._encode import encode_jpeg, encode_png, write_jpeg, write_png
from ._files import read_file, write_file
from ._libraries import BuildInfo, build_info
from ._limit import get_max_pixels, set_max_pixels
from ._modes import ImageReadMode

__all__ = [
    "BuildInfo",
    "ImageReadMode",
    "build_info",
    "decode_gif",
    "decode_image",
    "decode_jpeg",
    "decode_png",
    "decode_webp",
    "encode_jpeg",
    "encode_png",
    "get_max_pixels",
    "read_file",
    "read_image",
    "set_max_pixels",
    "write_file",
    "write_jpeg",
    "write_png",
]
