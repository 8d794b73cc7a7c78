# The routes of the GPU codecs.

option(KILN_NVJPEG "Decode and encode JPEG on NVIDIA GPUs; needs CUDA_HOME" OFF)
option(USE_ROCJPEG "Decode JPEG on AMD GPUs, with the rocJPEG that is found at run time" OFF)

set(gpu_codecs gpu gpu_threads jpeg_huffman jpeg_scans jpeg_scan_skim jpeg_scan_walk)

if(KILN_NVJPEG AND USE_ROCJPEG)
  message(FATAL_ERROR "KILN_NVJPEG and USE_ROCJPEG are both on, but a wheel serves one kind of GPU.")
elseif(KILN_NVJPEG)
  include(cmake/cuda.cmake)
  kiln_route(nvjpeg TO image_stable CODECS ${gpu_codecs} nvjpeg_decoder nvjpeg_encoder nvjpeg_lanes nvjpeg_library
             LINK kiln::nvjpeg)
  install(FILES licenses/nvidia-cuda.txt DESTINATION "${SKBUILD_METADATA_DIR}/licenses/licenses")
elseif(USE_ROCJPEG)
  include(cmake/rocm.cmake)
  kiln_route(rocjpeg TO image_stable CODECS ${gpu_codecs} rocjpeg_check rocjpeg_decoder rocjpeg_library
             LINK kiln::rocjpeg)
endif()
