# The routes of the GPU codecs. One that is asked for and missing fails the build.

option(KILN_NVJPEG "Decode and encode JPEG on NVIDIA GPUs; needs CUDA_HOME" OFF)
option(USE_ROCJPEG "Decode JPEG on AMD GPUs; needs ROCM_PATH or /opt/rocm" OFF)

set(gpu_codecs gpu jpeg_huffman jpeg_scans jpeg_scan_skim jpeg_scan_walk)

if(KILN_NVJPEG AND USE_ROCJPEG)
  message(FATAL_ERROR "KILN_NVJPEG and USE_ROCJPEG are both on, but a wheel serves one kind of GPU.")
elseif(KILN_NVJPEG)
  include(cmake/cuda.cmake)
  kiln_route(nvjpeg TO image_stable CODECS ${gpu_codecs} nvjpeg_decoder nvjpeg_encoder nvjpeg_lanes nvjpeg_library
             LINK kiln::nvjpeg)
  install(FILES licenses/nvidia-cuda.txt DESTINATION "${SKBUILD_METADATA_DIR}/licenses/licenses")
elseif(USE_ROCJPEG)
  include(cmake/rocm.cmake)
  if(NOT ROCJPEG_FOUND)
    message(FATAL_ERROR "rocJPEG was not found, but USE_ROCJPEG is on. ROCM_PATH ('${ROCM_PATH}') needs the headers "
                        "and libraries of rocJPEG and HIP.")
  endif()
  kiln_route(rocjpeg TO image_stable CODECS ${gpu_codecs} rocjpeg_decoder LINK kiln::rocjpeg)
  install(FILES ${ROCJPEG_LICENSES} DESTINATION "${SKBUILD_METADATA_DIR}/licenses/licenses/rocjpeg")
endif()
