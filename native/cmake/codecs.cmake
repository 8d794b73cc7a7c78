# Defines kiln::jpeg, kiln::deflate and kiln::webp, or fails.
# Plain searches, because they also find MSVC's import libraries in a MinGW cross build.

# Links kiln::<name> to a renamed copy of a shared library, and puts that in the wheel. private_copy.py says why.
function(kiln_link_private_copy name library)
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/private_copy.py")
  set(copy "${PROJECT_BINARY_DIR}/libkiln_${name}.so")
  set(header "${PROJECT_BINARY_DIR}/kiln_${name}_names.h")
  execute_process(COMMAND "${Python_EXECUTABLE}" "${script}" "${library}" "${copy}" "${header}"
                  COMMAND_ERROR_IS_FATAL ANY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${script}" "${library}")
  target_link_libraries(kiln::${name} INTERFACE "${copy}")
  target_compile_options(kiln::${name} INTERFACE "-include${header}")
  install(PROGRAMS "${copy}" DESTINATION kiln_image.libs)
endfunction()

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
  # Windows binds each import to one DLL, and exports.map hides a static library's symbols.
  if(KILN_${name}_LIBRARY MATCHES "\\.so[.0-9]*$")
    kiln_link_private_copy(${name} "${KILN_${name}_LIBRARY}")
  else()
    target_link_libraries(kiln::${name} INTERFACE "${KILN_${name}_LIBRARY}")
  endif()
endfunction()

kiln_find_codec(jpeg libjpeg-turbo jpeglib.h jpeg libjpeg)
kiln_find_codec(deflate libdeflate libdeflate.h deflate libdeflate)
kiln_find_codec(webp libwebp webp/decode.h webpdecoder libwebpdecoder)
