#include "codecs/png_encoder.h"

#include <new>

#include "codecs/png_errors.h"

namespace kiln::png {
namespace {

struct Writer {
  Writer() = default;
  Writer(const Writer&) = delete;
  ~Writer() { png_destroy_write_struct(&png, &info); }

  png_structp png = nullptr;
  png_infop info = nullptr;
};

void on_write(png_structp png, png_bytep data, size_t count) {
  auto& file = *static_cast<std::vector<uint8_t>*>(png_get_io_ptr(png));
  try {
    file.insert(file.end(), data, data + count);
    return;
  } catch (const std::bad_alloc&) {
    // The jump must wait until this handler has ended.
  }
  on_error(png, "out of memory");
}

void on_flush(png_structp) {}

}  // namespace

// See Note [longjmp and destructors].
std::vector<uint8_t> encode(const ImageView& image, int64_t compression_level) {
  require(compression_level >= 0 && compression_level <= 9, "The PNG compression level must be from 0 to 9");
  const Shape& shape = image.shape;
  std::vector<uint8_t> file;
  std::vector<uint8_t> row(shape.row_size());
  ErrorTrap trap("Cannot encode PNG");
  Writer writer;
  png_structp& png = writer.png;
  png_infop& info = writer.info;

  trap.run([&] {
    png = png_create_write_struct(PNG_LIBPNG_VER_STRING, &trap, on_error, on_warning);
    info = png_create_info_struct(png);
    if (info == nullptr) {
      trap.fail("libpng could not start");
    }
    png_set_write_fn(png, &file, on_write, on_flush);
    lift_size_limits(png);
    png_set_compression_level(png, static_cast<int>(compression_level));
    png_set_IHDR(png, info, static_cast<png_uint_32>(shape.width), static_cast<png_uint_32>(shape.height), 8,
                 shape.channels == 1 ? PNG_COLOR_TYPE_GRAY : PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    for (int64_t y = 0; y < shape.height; ++y) {
      image.interleave_row(y, row.data());
      png_write_row(png, row.data());
    }
    png_write_end(png, info);
  });
  return file;
}

}  // namespace kiln::png
