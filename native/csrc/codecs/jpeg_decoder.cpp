#include "codecs/jpeg_decoder.h"

#include <climits>
#include <vector>

#include "codecs/jpeg_errors.h"

namespace kiln::jpeg {
namespace {

constexpr int kCmykChannels = 4;

// libjpeg cannot leave CMYK. Both are inverted, so an ink and the black say how much light is left.
int light_of(int ink, int black) {
  return (ink * black + 127) / 255;
}

void convert_cmyk_row(const uint8_t* cmyk, uint8_t* output, const Shape& shape) {
  for (int64_t x = 0; x < shape.width; ++x, cmyk += kCmykChannels) {
    const int red = light_of(cmyk[0], cmyk[3]);
    const int green = light_of(cmyk[1], cmyk[3]);
    const int blue = light_of(cmyk[2], cmyk[3]);
    if (shape.channels == 1) {
      *output++ = static_cast<uint8_t>((19595 * red + 38470 * green + 7471 * blue + 0x8000) >> 16);  // BT.601
    } else {
      *output++ = static_cast<uint8_t>(red);
      *output++ = static_cast<uint8_t>(green);
      *output++ = static_cast<uint8_t>(blue);
    }
  }
}

// A scan of a few bytes can cost a pass over the whole image. Encoders write about ten.
class ScanLimit : public jpeg_progress_mgr {
 public:
  explicit ScanLimit(ErrorTrap& trap) : jpeg_progress_mgr{}, trap_(trap) {
    progress_monitor = [](j_common_ptr codec) {
      if (reinterpret_cast<j_decompress_ptr>(codec)->input_scan_number > 500) {
        static_cast<ScanLimit*>(codec->progress)->trap_.fail("the file has more than 500 scans");
      }
    };
  }

 private:
  ErrorTrap& trap_;
};

// See Note [longjmp and destructors].
class Decompressor {
 public:
  Decompressor() { codec_.err = &errors_; }
  Decompressor(const Decompressor&) = delete;
  ~Decompressor() { jpeg_destroy_decompress(&codec_); }

  // Reads as far as the first scan, and returns the shape of the output.
  Shape open(Bytes file, ReadMode mode) {
    require(mode != ReadMode::GrayAlpha && mode != ReadMode::RgbAlpha,
            "Cannot decode JPEG: the mode must be UNCHANGED, GRAY or RGB");
    require(file.size <= ULONG_MAX, "Cannot decode JPEG: the file is too large");
    trap_.run([&] {
      jpeg_create_decompress(&codec_);
      jpeg_mem_src(&codec_, file.data, static_cast<unsigned long>(file.size));
      jpeg_read_header(&codec_, TRUE);
    });

    Shape shape{codec_.image_height, codec_.image_width, codec_.num_components};
    if (mode != ReadMode::Unchanged) {
      shape.channels = mode == ReadMode::Gray ? 1 : 3;
      if (codec_.out_color_space != JCS_CMYK) {
        codec_.out_color_space = mode == ReadMode::Gray ? JCS_GRAYSCALE : JCS_RGB;
      }
    }
    return shape;
  }

  bool is_ordinary() const {
    // Sampling factors mean nothing in a gray file, but nvJPEG obeys them and scrambles the image.
    const bool plain_gray = codec_.jpeg_color_space == JCS_GRAYSCALE && codec_.comp_info[0].h_samp_factor == 1 &&
                            codec_.comp_info[0].v_samp_factor == 1;
    const bool usual_colours = plain_gray || codec_.jpeg_color_space == JCS_YCbCr;
    const std::string_view scans(reinterpret_cast<const char*>(codec_.src->next_input_byte),
                                 codec_.src->bytes_in_buffer);
    const bool has_end_marker = scans.rfind("\xFF\xD9") != std::string_view::npos;
    return usual_colours && codec_.data_precision == 8 && !codec_.arith_code && has_end_marker;
  }

  void read_pixels(const Shape& shape, uint8_t* pixels) {
    const bool from_cmyk = codec_.out_color_space == JCS_CMYK && shape.channels != kCmykChannels;
    std::vector<uint8_t> cmyk_row(from_cmyk ? shape.width * kCmykChannels : 0);
    std::vector<JSAMPROW> rows(shape.height);
    for (size_t y = 0; y < rows.size(); ++y) {
      rows[y] = pixels + y * shape.row_size();
    }
    ScanLimit scan_limit(trap_);
    trap_.run([&] {
      codec_.progress = &scan_limit;
      jpeg_start_decompress(&codec_);
      if (codec_.output_components != (from_cmyk ? kCmykChannels : shape.channels) ||
          codec_.output_width != shape.width || codec_.output_height != shape.height) {
        trap_.fail("libjpeg gives rows of an unexpected size");
      }
      while (codec_.output_scanline < codec_.output_height) {
        const JDIMENSION y = codec_.output_scanline;
        JSAMPROW cmyk = cmyk_row.data();
        if (jpeg_read_scanlines(&codec_, from_cmyk ? &cmyk : &rows[y], from_cmyk ? 1 : codec_.output_height - y) == 0) {
          trap_.fail("a row is missing");
        }
        if (from_cmyk) {
          convert_cmyk_row(cmyk, rows[y], shape);
        }
      }
      jpeg_finish_decompress(&codec_);
    });
  }

 private:
  ErrorTrap trap_{"Cannot decode JPEG"};
  ErrorManager errors_{trap_};
  jpeg_decompress_struct codec_{};
};

}  // namespace

Header read_header(Bytes file, ReadMode mode) {
  Decompressor decompressor;
  const Shape shape = decompressor.open(file, mode);
  return {shape, decompressor.is_ordinary()};
}

void decode(Bytes file, ReadMode mode, PixelSink& sink) {
  Decompressor decompressor;
  const Shape shape = decompressor.open(file, mode);
  decompressor.read_pixels(shape, sink.reserve(shape));
}

}  // namespace kiln::jpeg
