// rocJPEG and the HIP runtime, which are found at run time. rocjpeg_check.cpp holds these declarations to AMD's.
#pragma once

#include <cstddef>
#include <cstdint>

namespace kiln::rocjpeg {

constexpr int kMaxComponents = 4;

enum class Status : int32_t { kSuccess = 0, kBadJpeg = -3, kJpegNotSupported = -4 };
enum class Subsampling : int32_t { kUnknown = -1, k411 = 4 };
enum class Format : int32_t { kGray = 2, kRgbPlanar = 4 };
enum class Backend : int32_t { kHardware = 0 };
enum class HipStatus : int32_t { kSuccess = 0 };

using Handle = void*;  // of a decoder, or of a parsed file

struct Output {
  uint8_t* planes[kMaxComponents];
  uint32_t row_sizes[kMaxComponents];
};

// Zeros ask for the whole image at its own size.
struct Parameters {
  Format format;
  int16_t crop[4];
  uint32_t size[2];
};

struct Library {
  Status (*create)(Backend, int device, Handle* decoder);
  Status (*destroy)(Handle decoder);
  Status (*create_file)(Handle* file);
  Status (*destroy_file)(Handle file);
  Status (*parse)(const unsigned char* data, size_t size, Handle file);
  Status (*describe)(Handle decoder, Handle file, uint8_t* components, Subsampling*, uint32_t* widths,
                     uint32_t* heights);
  Status (*decode)(Handle decoder, Handle file, const Parameters*, Output*);
  Status (*decode_batch)(Handle decoder, Handle* files, int count, const Parameters*, Output*);
  const char* (*error_name)(Status);

  HipStatus (*wait_for_stream)(void* stream);
  const char* (*hip_error_text)(HipStatus);
};

// Loads rocJPEG, or throws with the reason, and may then be called again. `find_in_hip` gives a function of the HIP
// runtime that owns the caller's streams.
void load(void* (*find_in_hip)(const char* name));

// Valid once `load` has returned.
const Library& library();

}  // namespace kiln::rocjpeg
