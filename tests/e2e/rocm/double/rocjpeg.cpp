// Stands in for rocJPEG's hardware backend, with libjpeg as the engine. It has the limits and the habits that
// rocJPEG's sources show: it refuses a whole batch for one file, reports no damage, converts colours by BT.709, stores
// tiles of 8x2 pixels, and writes at once, whatever is queued on a stream.
#include <rocjpeg/rocjpeg.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <vector>

#include <jpeglib.h>

#include "device.h"

namespace {

constexpr uint32_t kShortestSide = 64;
constexpr uint32_t kLongestSide = 4096;

struct Decoder {
  std::atomic<bool> is_busy{false};
};

struct File {
  const unsigned char* data = nullptr;
  size_t size = 0;
  uint32_t width = 0;
  uint32_t height = 0;
  uint8_t components = 0;
  RocJpegChromaSubsampling subsampling = ROCJPEG_CSS_UNKNOWN;
};

struct Codec : jpeg_decompress_struct {
  explicit Codec(const File& file) : jpeg_decompress_struct{} {
    err = jpeg_std_error(&errors);
    errors.error_exit = [](j_common_ptr) { throw ROCJPEG_STATUS_BAD_JPEG; };
    errors.emit_message = [](j_common_ptr, int) {};
    jpeg_create_decompress(this);
    jpeg_mem_src(this, file.data, file.size);
  }
  ~Codec() { jpeg_destroy_decompress(this); }

  jpeg_error_mgr errors;
};

RocJpegChromaSubsampling subsampling_of(const Codec& codec) {
  if (codec.num_components == 1) {
    return ROCJPEG_CSS_400;
  }
  const auto factors = [&](int i) { return codec.comp_info[i].h_samp_factor * 16 + codec.comp_info[i].v_samp_factor; };
  switch (factors(1) == 0x11 && factors(2) == 0x11 ? factors(0) : 0) {
    case 0x11:
      return ROCJPEG_CSS_444;
    case 0x12:
      return ROCJPEG_CSS_440;
    case 0x21:
      return ROCJPEG_CSS_422;
    case 0x22:
      return ROCJPEG_CSS_420;
    case 0x41:
      return ROCJPEG_CSS_411;
    default:
      return ROCJPEG_CSS_UNKNOWN;
  }
}

RocJpegStatus admit(const File& file, const RocJpegDecodeParams& parameters, const RocJpegImage& output) {
  const auto [shorter, longer] = std::minmax(file.width, file.height);
  if (shorter < kShortestSide || longer > kLongestSide || file.subsampling == ROCJPEG_CSS_411 ||
      file.subsampling == ROCJPEG_CSS_UNKNOWN) {
    ++refusals;
    return ROCJPEG_STATUS_JPEG_NOT_SUPPORTED;
  }
  const bool is_gray = parameters.output_format == ROCJPEG_OUTPUT_Y;
  bool is_valid = (is_gray || parameters.output_format == ROCJPEG_OUTPUT_RGB_PLANAR) &&
                  parameters.crop_rectangle.right == parameters.crop_rectangle.left;
  for (int i = 0; i < (is_gray ? 1 : 3); ++i) {
    is_valid = is_valid && output.channel[i] != nullptr && reinterpret_cast<uintptr_t>(output.channel[i]) % 16 == 0 &&
               output.pitch[i] % 16 == 0 && output.pitch[i] >= file.width;
  }
  return is_valid ? ROCJPEG_STATUS_SUCCESS : ROCJPEG_STATUS_INVALID_PARAMETER;
}

void write(const File& file, RocJpegOutputFormat format, const RocJpegImage& output) {
  Codec codec(file);
  jpeg_read_header(&codec, TRUE);
  codec.out_color_space = codec.jpeg_color_space = file.components == 1 ? JCS_GRAYSCALE : JCS_YCbCr;
  codec.do_fancy_upsampling = FALSE;
  jpeg_start_decompress(&codec);
  std::vector<uint8_t> samples(file.width * file.components);
  const auto byte = [](double value) { return static_cast<uint8_t>(std::lround(std::clamp(value, 0.0, 255.0))); };
  // Only the first scan reaches the hardware.
  const bool is_whole = !jpeg_has_multiple_scans(&codec);
  for (uint32_t y = 0; y < (file.height + 1) / 2 * 2; ++y) {
    JSAMPROW row = samples.data();
    if (y < file.height && is_whole) {
      jpeg_read_scanlines(&codec, &row, 1);
    }
    for (uint32_t x = 0; x < (file.width + 7) / 8 * 8; ++x) {
      const uint8_t* pixel = row + std::min(x, file.width - 1) * file.components;
      const size_t at = y * output.pitch[0] + x;
      if (format == ROCJPEG_OUTPUT_Y) {
        output.channel[0][at] = pixel[0];
        continue;
      }
      const int blue = file.components == 1 ? 0 : pixel[1] - 128;
      const int red = file.components == 1 ? 0 : pixel[2] - 128;
      output.channel[2][at] = byte(pixel[0] + 1.8556 * blue);
      output.channel[1][at] = byte(pixel[0] - 0.1873 * blue - 0.4681 * red);
      output.channel[0][at] = byte(pixel[0] + 1.5748 * red);
    }
  }
}

}  // namespace

extern "C" {

RocJpegStatus rocJpegCreate(RocJpegBackend backend, int device, RocJpegHandle* handle) {
  if (backend != ROCJPEG_BACKEND_HARDWARE) {
    return ROCJPEG_STATUS_NOT_IMPLEMENTED;
  }
  *handle = new Decoder;  // even if it then fails
  return device < kDevicesWithEngine ? ROCJPEG_STATUS_SUCCESS : ROCJPEG_STATUS_HW_JPEG_DECODER_NOT_SUPPORTED;
}

RocJpegStatus rocJpegDestroy(RocJpegHandle handle) {
  delete static_cast<Decoder*>(handle);
  return ROCJPEG_STATUS_SUCCESS;
}

RocJpegStatus rocJpegStreamCreate(RocJpegStreamHandle* handle) {
  *handle = new File;
  return ROCJPEG_STATUS_SUCCESS;
}

RocJpegStatus rocJpegStreamDestroy(RocJpegStreamHandle handle) {
  delete static_cast<File*>(handle);
  return ROCJPEG_STATUS_SUCCESS;
}

RocJpegStatus rocJpegStreamParse(const unsigned char* data, size_t size, RocJpegStreamHandle handle) try {
  File& file = *static_cast<File*>(handle) = File{data, size};
  Codec codec(file);
  jpeg_read_header(&codec, TRUE);
  if (codec.num_components != 1 && codec.num_components != 3) {
    return ROCJPEG_STATUS_BAD_JPEG;
  }
  // Frame headers other than baseline's are skipped, which leaves an image of no size.
  if (!codec.progressive_mode && !codec.arith_code) {
    file = {data,
            size,
            codec.image_width,
            codec.image_height,
            static_cast<uint8_t>(codec.num_components),
            subsampling_of(codec)};
  }
  return ROCJPEG_STATUS_SUCCESS;
} catch (RocJpegStatus status) {
  return status;
}

RocJpegStatus rocJpegGetImageInfo(RocJpegHandle, RocJpegStreamHandle handle, uint8_t* components,
                                  RocJpegChromaSubsampling* subsampling, uint32_t* widths, uint32_t* heights) {
  const File& file = *static_cast<File*>(handle);
  *components = file.components;
  *subsampling = file.subsampling;
  std::fill_n(widths, ROCJPEG_MAX_COMPONENT, 0);
  std::fill_n(heights, ROCJPEG_MAX_COMPONENT, 0);
  widths[0] = file.width;
  heights[0] = file.height;
  return ROCJPEG_STATUS_SUCCESS;
}

RocJpegStatus rocJpegDecodeBatched(RocJpegHandle handle, RocJpegStreamHandle* files, int count,
                                   const RocJpegDecodeParams* parameters, RocJpegImage* outputs) {
  ++batches;
  Decoder& decoder = *static_cast<Decoder*>(handle);
  races += has_queued_work() + decoder.is_busy.exchange(true);
  RocJpegStatus status = count > 0 ? ROCJPEG_STATUS_SUCCESS : ROCJPEG_STATUS_INVALID_PARAMETER;
  for (int i = 0; i < count && status == ROCJPEG_STATUS_SUCCESS; ++i) {
    const File& file = *static_cast<File*>(files[i]);
    status = admit(file, parameters[i], outputs[i]);
    try {
      if (status == ROCJPEG_STATUS_SUCCESS) {
        write(file, parameters[i].output_format, outputs[i]);
      }
    } catch (RocJpegStatus) {
      // The rest of the output stays unwritten.
    }
  }
  decoder.is_busy = false;
  return status;
}

RocJpegStatus rocJpegDecode(RocJpegHandle handle, RocJpegStreamHandle file, const RocJpegDecodeParams* parameters,
                            RocJpegImage* output) {
  return rocJpegDecodeBatched(handle, &file, 1, parameters, output);
}

const char* rocJpegGetErrorName(RocJpegStatus status) {
  return status == ROCJPEG_STATUS_HW_JPEG_DECODER_NOT_SUPPORTED ? "ROCJPEG_STATUS_HW_JPEG_DECODER_NOT_SUPPORTED"
                                                                : "ROCJPEG_STATUS_INVALID_PARAMETER";
}
}
