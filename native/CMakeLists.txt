cmake_minimum_required(VERSION 3.21)
project(kiln_image LANGUAGES CXX)

option(KILN_STABLE_ONLY "Put every binding into image_stable, so that one wheel serves every torch" OFF)

include(cmake/torch.cmake)
include(cmake/codecs.cmake)
include(cmake/libraries.cmake)

# The routing list. A binding is csrc/bindings/<name>.cpp; CODECS are files under csrc/codecs/.
kiln_route(gif   TO image         CODECS gif_decoder gif_parser lzw)
kiln_route(webp  TO image         CODECS webp_decoder              LINK kiln::webp)
kiln_route(png   TO image_stable  CODECS png_decoder png_encoder png_parser png_inflate png_unfilter png_kernels
                                         png_converter             LINK kiln::deflate)
kiln_route(jpeg  TO image_stable  CODECS jpeg_decoder jpeg_encoder LINK kiln::jpeg)
kiln_route(exif  TO image_stable  CODECS exif)
include(cmake/gpu.cmake)

kiln_install_manifest()
