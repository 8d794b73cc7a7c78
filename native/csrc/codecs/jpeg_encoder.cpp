#include "codecs/jpeg_encoder.h"

#include <new>

#include "codecs/jpeg_errors.h"

namespace kiln::jpeg {
namespace {

// Collects the file in a vector. jpeg_mem_dest loses track of its buffer when an error follows a reallocation.
class Destination : public jpeg_destination_mgr {
 public:
  explicit Destination(ErrorTrap& trap) : jpeg_destination_mgr{}, trap_(trap) {
    init_destination = [](j_compress_ptr codec) { of(codec).grow(); };
    empty_output_buffer = [](j_compress_ptr codec) -> boolean {
      of(codec).grow();
      return TRUE;
    };
    term_destination = [](j_compress_ptr) {};
  }

  std::vector<uint8_t> take_file() {
    file_.resize(file_.size() - free_in_buffer);
    return std::move(file_);
  }

 private:
  static Destination& of(j_compress_ptr codec) { return *static_cast<Destination*>(codec->dest); }

  void grow() {
    const size_t used = file_.size();
    try {
      file_.resize(used * 2 + 4096);
      next_output_byte = file_.data() + used;
      free_in_buffer = file_.size() - used;
      return;
    } catch (const std::bad_alloc&) {
      // The jump must wait until this handler has ended.
    }
    trap_.fail("out of memory");
  }

  ErrorTrap& trap_;
  std::vector<uint8_t> file_;
};

struct Compressor : jpeg_compress_struct {
  explicit Compressor(ErrorManager& errors) : jpeg_compress_struct{} { err = &errors; }
  Compressor(const Compressor&) = delete;
  ~Compressor() { jpeg_destroy_compress(this); }
};

}  // namespace

// See Note [longjmp and destructors].
std::vector<uint8_t> encode(const ImageView& image, int64_t quality) {
  require(quality >= 1 && quality <= 100, "The JPEG quality must be from 1 to 100");
  const Shape& shape = image.shape;
  std::vector<uint8_t> row(shape.row_size());
  ErrorTrap trap("Cannot encode JPEG");
  ErrorManager errors(trap);
  Destination destination(trap);
  Compressor codec(errors);

  trap.run([&] {
    jpeg_create_compress(&codec);
    codec.dest = &destination;
    codec.image_width = static_cast<JDIMENSION>(shape.width);
    codec.image_height = static_cast<JDIMENSION>(shape.height);
    codec.input_components = shape.channels;
    codec.in_color_space = shape.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&codec);
    jpeg_set_quality(&codec, static_cast<int>(quality), /*force_baseline=*/TRUE);
    jpeg_start_compress(&codec, TRUE);
    JSAMPROW source = row.data();
    for (int64_t y = 0; y < shape.height; ++y) {
      image.interleave_row(y, source);
      jpeg_write_scanlines(&codec, &source, 1);
    }
    jpeg_finish_compress(&codec);
  });
  return destination.take_file();
}

}  // namespace kiln::jpeg
