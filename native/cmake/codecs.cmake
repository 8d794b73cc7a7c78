# Defines kiln::jpeg, kiln::png and kiln::webp, or fails.
# Plain searches, because they also find MSVC's import libraries in a MinGW cross build.

function(kiln_find_codec name package header)
  find_path(KILN_${name}_INCLUDE "${header}" PATH_SUFFIXES Library/include)
  find_library(KILN_${name}_LIBRARY NAMES ${ARGN} NAMES_PER_DIR PATH_SUFFIXES Library/lib)
  if(NOT KILN_${name}_INCLUDE OR NOT KILN_${name}_LIBRARY)
    message(FATAL_ERROR "${package} was not found. Install it with its headers, and add its prefix to "
                        "CMAKE_PREFIX_PATH.")
  endif()
  message(STATUS "${package}: ${KILN_${name}_LIBRARY}")
  add_library(kiln::${name} INTERFACE IMPORTED)
  target_include_directories(kiln::${name} INTERFACE "${KILN_${name}_INCLUDE}")
  target_link_libraries(kiln::${name} INTERFACE "${KILN_${name}_LIBRARY}")
endfunction()

kiln_find_codec(jpeg libjpeg-turbo jpeglib.h jpeg libjpeg)
kiln_find_codec(png libpng png.h png16 libpng16)
kiln_find_codec(webp libwebp webp/decode.h webp libwebp)
