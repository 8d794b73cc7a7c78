# Creates the libraries, and the functions that fill and describe them.

include(CheckLinkerFlag)
find_package(Threads REQUIRED)
set(KILN_RPATH "$ORIGIN/../kiln_image.libs")

function(kiln_add_library name abi)
  add_library(${name} MODULE csrc/${name}.cpp csrc/abi/${abi}.cpp)
  target_include_directories(${name} PRIVATE csrc)
  target_link_libraries(${name} PRIVATE kiln::torch_${abi} Threads::Threads)
  set_target_properties(${name} PROPERTIES
    PREFIX ""
    CXX_STANDARD ${KILN_CXX_STANDARD}
    CXX_STANDARD_REQUIRED ON
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH "${KILN_RPATH}")

  if(MSVC)  # No test builds with it, so its warnings must not fail a user's build.
    # /EHc- undoes CMake's default, under which no extern "C" function may throw, as aoti_torch_check does.
    # The older processing of lambdas wants even a constant to be captured. torch builds its own users with /bigobj.
    target_compile_options(${name} PRIVATE /W3 /EHs /EHc- /permissive- /Zc:lambda /bigobj /utf-8 /external:W0)
    # Since Visual Studio 17.10, a std::mutex otherwise crashes in a process that has loaded an older msvcp140.dll.
    target_compile_definitions(${name} PRIVATE _DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR)
  else()
    target_compile_options(${name} PRIVATE -Wall -Wextra -Wshadow -Werror "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=")
  endif()

  install(TARGETS ${name} LIBRARY DESTINATION kiln_image)
  if(WIN32)
    set_target_properties(${name} PROPERTIES SUFFIX ".pyd")
    target_compile_definitions(${name} PRIVATE NOMINMAX WIN32_LEAN_AND_MEAN)
  else()
    # Hidden visibility alone would still export the standard library's templates and the static CUDA runtime.
    target_link_options(${name} PRIVATE
      "LINKER:--version-script=${PROJECT_SOURCE_DIR}/csrc/exports.map" LINKER:--no-undefined LINKER:--as-needed)
    # gold and mold cannot read this script, which works around a fault in GNU ld.
    set(script "LINKER:-T,${PROJECT_SOURCE_DIR}/csrc/exception_tables.ld")
    check_linker_flag(CXX "${script}" KILN_LINKER_READS_SCRIPTS)
    if(KILN_LINKER_READS_SCRIPTS)
      target_link_options(${name} PRIVATE "${script}")
    endif()
    # Some compilers, such as conda-forge's, add a search path of their own.
    install(CODE "file(RPATH_SET FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/kiln_image/${name}.so\"
                       NEW_RPATH \"${KILN_RPATH}\")")
  endif()
  set_property(GLOBAL APPEND PROPERTY kiln_libraries ${name})
endfunction()

# kiln_route(<binding> TO <library> CODECS <file>... [LINK <target>...])
function(kiln_route binding)
  cmake_parse_arguments(PARSE_ARGV 1 route "" "TO" "CODECS;LINK")
  if(KILN_STABLE_ONLY)
    set(route_TO image_stable)
  endif()
  list(TRANSFORM route_CODECS REPLACE "(.+)" "csrc/codecs/\\1.cpp")
  target_sources(${route_TO} PRIVATE csrc/bindings/${binding}.cpp ${route_CODECS})
  target_link_libraries(${route_TO} PRIVATE ${route_LINK})
  set_property(GLOBAL APPEND PROPERTY kiln_bindings ${binding})
endfunction()

# Tells the Python package what was built, so that a lost library is an error and not a smaller package.
function(kiln_install_manifest)
  foreach(key libraries bindings)
    get_property(${key} GLOBAL PROPERTY kiln_${key})
    list(JOIN ${key} "\", \"" ${key})
  endforeach()
  file(WRITE "${PROJECT_BINARY_DIR}/manifest.json"
       "{\"libraries\": [\"${libraries}\"], \"bindings\": [\"${bindings}\"]}\n")
  install(FILES "${PROJECT_BINARY_DIR}/manifest.json" DESTINATION kiln_image)
endfunction()

# In the order of loading.
if(NOT KILN_STABLE_ONLY)
  kiln_add_library(image classic)
endif()
kiln_add_library(image_stable stable)

if(MINGW)  # Its runtime is linked in.
  install(FILES licenses/mingw-runtime.txt licenses/mingw-winpthreads.txt
          DESTINATION "${SKBUILD_METADATA_DIR}/licenses/licenses")
endif()
