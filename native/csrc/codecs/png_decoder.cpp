#include "codecs/png_decoder.h"

#include "codecs/png_errors.h"

namespace kiln::png {
namespace {

// In libpng's fixed point, where 100000 is one.
constexpr png_fixed_point kRedWeight = 29890;
constexpr png_fixed_point kGreenWeight = 58700;

struct Reader {
  Reader() = default;
  Reader(const Reader&) = delete;
  ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png = nullptr;
  png_infop info = nullptr;
};

void on_read(png_structp png, png_bytep destination, size_t count) {
  Bytes& rest = *static_cast<Bytes*>(png_get_io_ptr(png));
  if (count > rest.size) {
    on_error(png, "the file is truncated");
  }
  std::memcpy(destination, rest.data, count);
  rest = {rest.data + count, rest.size - count};
}

bool host_is_little_endian() {
  const uint16_t one = 1;
  return *reinterpret_cast<const uint8_t*>(&one) == 1;
}

void request_stored_channels(png_structp png, int colour_type) {
  if (colour_type == PNG_COLOR_TYPE_PALETTE) {
    png_set_packing(png);
  } else if (colour_type == PNG_COLOR_TYPE_GRAY) {
    png_set_expand_gray_1_2_4_to_8(png);
  }
}

void request_mode(png_structp png, int colour_type, ReadMode mode) {
  // Palettes become colours, low depths become 8 bits, and tRNS becomes alpha.
  png_set_expand(png);

  const bool has_colour = (colour_type & PNG_COLOR_MASK_COLOR) != 0;
  const bool wants_colour = mode == ReadMode::Rgb || mode == ReadMode::RgbAlpha;
  if (wants_colour && !has_colour) {
    png_set_gray_to_rgb(png);
  } else if (has_colour && !wants_colour) {
    png_set_rgb_to_gray_fixed(png, PNG_ERROR_ACTION_NONE, kRedWeight, kGreenWeight);
  }

  if (mode == ReadMode::GrayAlpha || mode == ReadMode::RgbAlpha) {
    png_set_add_alpha(png, 0xFFFF, PNG_FILLER_AFTER);  // only where there is none
  } else {
    png_set_strip_alpha(png);
  }
}

}  // namespace

// See Note [longjmp and destructors].
void decode(Bytes file, ReadMode mode, PixelSink& sink) {
  ErrorTrap trap("Cannot decode PNG");
  Reader reader;
  png_structp& png = reader.png;
  png_infop& info = reader.info;

  trap.run([&] {
    png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &trap, on_error, on_warning);
    info = png_create_info_struct(png);
    if (info == nullptr) {
      trap.fail("libpng could not start");
    }
    png_set_read_fn(png, &file, on_read);
    lift_size_limits(png);
    // Skips every ancillary chunk but tRNS. Gamma and chromaticities would otherwise alter the conversion to gray.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png, info);
  });
  Shape shape{png_get_image_height(png, info), png_get_image_width(png, info)};
  sink.check(shape);

  int passes = 1;
  trap.run([&] {
    if (mode == ReadMode::Unchanged) {
      request_stored_channels(png, png_get_color_type(png, info));
    } else {
      request_mode(png, png_get_color_type(png, info), mode);
    }
    if (png_get_bit_depth(png, info) == 16 && host_is_little_endian()) {
      png_set_swap(png);
    }
    passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
  });
  shape.channels = png_get_channels(png, info);
  shape.sample_size = png_get_bit_depth(png, info) / 8;
  require(png_get_rowbytes(png, info) == shape.row_size(),
          "Cannot decode PNG: libpng gives rows of an unexpected size");

  uint8_t* pixels = sink.reserve(shape);
  trap.run([&] {
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t y = 0; y < shape.height; ++y) {
        png_read_row(png, pixels + y * shape.row_size(), nullptr);
      }
    }
  });
}

}  // namespace kiln::png
