# The routes of the GPU codecs.

option(KILN_NVJPEG "Decode JPEG on NVIDIA GPUs; needs CUDA_HOME" OFF)

if(KILN_NVJPEG)
  include(cmake/cuda.cmake)
  kiln_route(nvjpeg TO image_stable CODECS nvjpeg_decoder LINK kiln::nvjpeg)
  install(FILES licenses/nvidia-cuda.txt DESTINATION "${SKBUILD_METADATA_DIR}/licenses/licenses")
endif()
