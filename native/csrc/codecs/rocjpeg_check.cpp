// Fails to compile if rocjpeg_library.h disagrees with AMD's headers. It holds no code, and does nothing without them.
#if __has_include(<rocjpeg/rocjpeg.h>) && __has_include(<hip/hip_runtime_api.h>)

#define __HIP_PLATFORM_AMD__ 1
#include <hip/hip_runtime_api.h>
#include <rocjpeg/rocjpeg.h>

#include <type_traits>

#include "codecs/rocjpeg_library.h"

namespace kiln::rocjpeg {
namespace {

template <typename T>
struct Is {
  using Type = T;
};

// Our spelling of one of AMD's types.
template <typename T>
struct Ours : Is<T> {};
template <typename T>
struct Ours<const T> : Is<const typename Ours<T>::Type> {};
template <typename T>
struct Ours<T*> : Is<typename Ours<T>::Type*> {};
template <typename Result, typename... Arguments>
struct Ours<Result(Arguments...)> : Is<typename Ours<Result>::Type(typename Ours<Arguments>::Type...)> {};

#define KILN_AGREES(condition, name) static_assert(condition, "rocjpeg_library.h disagrees with AMD's " #name)
#define KILN_TYPE(ours, theirs)      \
  template <>                        \
  struct Ours<theirs> : Is<ours> {}; \
  KILN_AGREES(sizeof(ours) == sizeof(theirs) && alignof(ours) == alignof(theirs), theirs)
#define KILN_VALUE(ours, theirs) KILN_AGREES(static_cast<int>(ours) == static_cast<int>(theirs), theirs)
#define KILN_FIELD(type, field, their_type, theirs)                                                               \
  KILN_AGREES(                                                                                                    \
      offsetof(type, field) == offsetof(their_type, theirs) && sizeof(type::field) == sizeof(their_type::theirs), \
      theirs)
#define KILN_FUNCTION(ours, theirs) \
  KILN_AGREES((std::is_same_v<decltype(Library::ours), Ours<decltype(&theirs)>::Type>), theirs)

KILN_TYPE(Status, RocJpegStatus);
KILN_TYPE(Subsampling, RocJpegChromaSubsampling);
KILN_TYPE(Format, RocJpegOutputFormat);
KILN_TYPE(Backend, RocJpegBackend);
KILN_TYPE(Output, RocJpegImage);
KILN_TYPE(Parameters, RocJpegDecodeParams);
KILN_TYPE(HipStatus, hipError_t);
KILN_TYPE(void*, hipStream_t);

KILN_VALUE(kMaxComponents, ROCJPEG_MAX_COMPONENT);
KILN_VALUE(Status::kSuccess, ROCJPEG_STATUS_SUCCESS);
KILN_VALUE(Status::kBadJpeg, ROCJPEG_STATUS_BAD_JPEG);
KILN_VALUE(Status::kJpegNotSupported, ROCJPEG_STATUS_JPEG_NOT_SUPPORTED);
KILN_VALUE(Subsampling::kUnknown, ROCJPEG_CSS_UNKNOWN);
KILN_VALUE(Subsampling::k411, ROCJPEG_CSS_411);
KILN_VALUE(Format::kGray, ROCJPEG_OUTPUT_Y);
KILN_VALUE(Format::kRgbPlanar, ROCJPEG_OUTPUT_RGB_PLANAR);
KILN_VALUE(Backend::kHardware, ROCJPEG_BACKEND_HARDWARE);
KILN_VALUE(HipStatus::kSuccess, hipSuccess);

KILN_FIELD(Output, planes, RocJpegImage, channel);
KILN_FIELD(Output, row_sizes, RocJpegImage, pitch);
KILN_FIELD(Parameters, format, RocJpegDecodeParams, output_format);
KILN_FIELD(Parameters, crop, RocJpegDecodeParams, crop_rectangle);
KILN_FIELD(Parameters, size, RocJpegDecodeParams, target_dimension);

KILN_FUNCTION(create, rocJpegCreate);
KILN_FUNCTION(destroy, rocJpegDestroy);
KILN_FUNCTION(create_file, rocJpegStreamCreate);
KILN_FUNCTION(destroy_file, rocJpegStreamDestroy);
KILN_FUNCTION(parse, rocJpegStreamParse);
KILN_FUNCTION(describe, rocJpegGetImageInfo);
KILN_FUNCTION(decode, rocJpegDecode);
KILN_FUNCTION(decode_batch, rocJpegDecodeBatched);
KILN_FUNCTION(error_name, rocJpegGetErrorName);
KILN_FUNCTION(wait_for_stream, hipStreamSynchronize);
KILN_FUNCTION(hip_error_text, hipGetErrorString);

}  // namespace
}  // namespace kiln::rocjpeg

#endif
