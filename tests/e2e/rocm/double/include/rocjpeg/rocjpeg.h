// rocJPEG's nine functions and their types, with the names, values and layouts of its published api/rocjpeg.h.
#pragma once

#include <cstddef>
#include <cstdint>

#define ROCJPEG_MAX_COMPONENT 4

extern "C" {

enum RocJpegStatus {
  ROCJPEG_STATUS_SUCCESS = 0,
  ROCJPEG_STATUS_INVALID_PARAMETER = -2,
  ROCJPEG_STATUS_BAD_JPEG = -3,
  ROCJPEG_STATUS_JPEG_NOT_SUPPORTED = -4,
  ROCJPEG_STATUS_HW_JPEG_DECODER_NOT_SUPPORTED = -10,
  ROCJPEG_STATUS_NOT_IMPLEMENTED = -12,
};

enum RocJpegChromaSubsampling {
  ROCJPEG_CSS_UNKNOWN = -1,
  ROCJPEG_CSS_444,
  ROCJPEG_CSS_440,
  ROCJPEG_CSS_422,
  ROCJPEG_CSS_420,
  ROCJPEG_CSS_411,
  ROCJPEG_CSS_400,
};

enum RocJpegOutputFormat { ROCJPEG_OUTPUT_NATIVE = 0, ROCJPEG_OUTPUT_Y = 2, ROCJPEG_OUTPUT_RGB_PLANAR = 4 };
enum RocJpegBackend { ROCJPEG_BACKEND_HARDWARE, ROCJPEG_BACKEND_HYBRID };

struct RocJpegImage {
  uint8_t* channel[ROCJPEG_MAX_COMPONENT];
  uint32_t pitch[ROCJPEG_MAX_COMPONENT];
};

struct RocJpegDecodeParams {
  RocJpegOutputFormat output_format;
  struct {
    int16_t left, top, right, bottom;
  } crop_rectangle;
  struct {
    uint32_t width, height;
  } target_dimension;
};

using RocJpegHandle = void*;
using RocJpegStreamHandle = void*;

RocJpegStatus rocJpegCreate(RocJpegBackend, int device, RocJpegHandle*);
RocJpegStatus rocJpegDestroy(RocJpegHandle);
RocJpegStatus rocJpegStreamCreate(RocJpegStreamHandle*);
RocJpegStatus rocJpegStreamParse(const unsigned char*, size_t, RocJpegStreamHandle);
RocJpegStatus rocJpegStreamDestroy(RocJpegStreamHandle);
RocJpegStatus rocJpegGetImageInfo(RocJpegHandle, RocJpegStreamHandle, uint8_t* components, RocJpegChromaSubsampling*,
                                  uint32_t* widths, uint32_t* heights);
RocJpegStatus rocJpegDecode(RocJpegHandle, RocJpegStreamHandle, const RocJpegDecodeParams*, RocJpegImage*);
RocJpegStatus rocJpegDecodeBatched(RocJpegHandle, RocJpegStreamHandle*, int count, const RocJpegDecodeParams*,
                                   RocJpegImage*);
const char* rocJpegGetErrorName(RocJpegStatus);
}
