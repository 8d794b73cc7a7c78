#include "codecs/png_converter.h"

#include <algorithm>
#include <limits>

#include "codecs/byte_reader.h"

namespace kiln::png {
namespace {

constexpr bool has_alpha(int channels) {
  return channels % 2 == 0;
}

constexpr bool has_colour(int channels) {
  return channels >= 3;
}

bool host_is_little_endian() {
  const uint16_t one = 1;
  return *reinterpret_cast<const uint8_t*>(&one) == 1;
}

// torchvision's weights of 0.2989, 0.587 and 0.1141 in 15 bits, and its rounding: down for 8 bits, to nearest for 16.
template <typename Sample>
Sample gray_of(uint32_t red, uint32_t green, uint32_t blue) {
  constexpr uint32_t kRounding = sizeof(Sample) == 2 ? 1 << 14 : 0;
  return static_cast<Sample>((9794 * red + 19234 * green + 3740 * blue + kRounding) >> 15);
}

template <typename Sample>
inline void write_pixel(const std::array<uint32_t, 4>& colour, int channels, Sample* pixel) {
  if (has_colour(channels)) {
    for (int i = 0; i < 3; ++i) {
      pixel[i] = static_cast<Sample>(colour[i]);
    }
  } else {
    pixel[0] = gray_of<Sample>(colour[0], colour[1], colour[2]);
  }
  if (has_alpha(channels)) {
    pixel[channels - 1] = static_cast<Sample>(colour[3]);
  }
}

template <typename Sample>
uint32_t read_sample(const uint8_t* pixel, int index) {
  return sizeof(Sample) == 2 ? pixel[2 * index] << 8 | pixel[2 * index + 1] : pixel[index];
}

}  // namespace

Converter::Converter(const File& file, ReadMode mode, const Kernels& kernels)
    : depth_(file.depth), stored_channels_(file.channels), kernels_(kernels) {
  // The value of any other mode is its number of channels.
  const int channels = mode == ReadMode::Unchanged ? file.channels : static_cast<int>(mode);
  shape_ = {file.height, file.width, channels, depth_ == 16 ? 2 : 1};

  const bool indexed = file.colour_type == ColourType::Palette;
  const bool keyed = !indexed && file.transparency.size > 0 && has_alpha(channels);
  if (keyed) {
    ByteReader reader(file.transparency, Endian::Big, "Cannot decode PNG: tRNS: invalid length");
    for (int i = 0; i < 3; ++i) {
      key_[i] = i < file.channels ? reader.u16() & ((1u << depth_) - 1) : key_[0];
    }
  }

  if (depth_ < 8 || (indexed && mode != ReadMode::Unchanged)) {
    method_ = Method::LookUp;
    fill_table(file, mode);
  } else if (keyed || (has_colour(file.channels) && !has_colour(channels))) {
    method_ = Method::Compute;
  } else if (depth_ == 16 || channels != file.channels) {
    method_ = Method::Shuffle;
    plan_shuffle();
  }
}

void Converter::fill_table(const File& file, ReadMode mode) {
  const uint32_t highest = (1u << depth_) - 1;
  for (uint32_t value = 0; value <= highest; ++value) {
    Colour colour{0, 0, 0, 255};  // for an index past the end of the palette
    if (file.colour_type == ColourType::Gray) {
      const uint32_t gray = value * 255 / highest;
      colour = {gray, gray, gray, value == key_[0] ? 0u : 255u};
    } else if (mode == ReadMode::Unchanged) {
      colour = {value, value, value};
    } else if (value < file.palette.size / 3) {
      std::copy_n(file.palette.data + 3 * value, 3, colour.begin());
      colour[3] = value < file.transparency.size ? file.transparency.data[value] : 255;
    }
    write_pixel(colour, shape_.channels, table_[value]);
  }
}

void Converter::plan_shuffle() {
  const int size = shape_.sample_size;
  shuffle_.input_size = stored_channels_ * size;
  shuffle_.output_size = shape_.channels * size;
  for (int i = 0; i < shuffle_.output_size; ++i) {
    const int channel = i / size;
    const int byte = host_is_little_endian() ? size - 1 - i % size : i % size;
    const bool is_alpha = has_alpha(shape_.channels) && channel == shape_.channels - 1;
    const int source = is_alpha ? stored_channels_ - 1 : has_colour(stored_channels_) ? channel : 0;
    shuffle_.sources.at(i) =
        is_alpha && !has_alpha(stored_channels_) ? Shuffle::kOpaque : static_cast<uint8_t>(source * size + byte);
  }
}

void Converter::shuffle(const uint8_t* row, uint8_t* output, size_t pixels) const {
  const Shuffle plan = shuffle_;
  for (size_t x = kernels_.shuffle != nullptr ? kernels_.shuffle(plan, row, output, pixels) : 0; x < pixels; ++x) {
    for (int i = 0; i < plan.output_size; ++i) {
      const uint8_t source = plan.sources[i];
      output[x * plan.output_size + i] = source == Shuffle::kOpaque ? source : row[x * plan.input_size + source];
    }
  }
}

template <int kChannels>
void Converter::look_up(const uint8_t* row, uint8_t* output, size_t pixels) const {
  // Four bytes are copied sooner than three, and the next pixel overwrites the extra one.
  constexpr int kCopied = kChannels == 3 ? 4 : kChannels;
  const size_t depth = depth_;
  const auto entry = [&](size_t x) {
    return table_[row[x * depth / 8] >> (8 - depth - x * depth % 8) & ((1 << depth) - 1)];
  };
  const size_t last = pixels - 1;
  if (depth == 8) {
    for (size_t x = 0; x < last; ++x) {
      std::memcpy(output + x * kChannels, table_[row[x]], kCopied);
    }
  } else {
    for (size_t x = 0; x < last; ++x) {
      std::memcpy(output + x * kChannels, entry(x), kCopied);
    }
  }
  std::memcpy(output + last * kChannels, entry(last), kChannels);
}

template <typename Sample, int kChannels>
void Converter::compute(const uint8_t* row, uint8_t* output, size_t pixels) const {
  const Colour key = key_;
  const int stored = stored_channels_;
  const int step = has_colour(stored) ? 1 : 0;
  for (size_t x = 0; x < pixels; ++x, row += stored * sizeof(Sample)) {
    Colour colour{read_sample<Sample>(row, 0), read_sample<Sample>(row, step), read_sample<Sample>(row, 2 * step)};
    if (has_alpha(stored)) {
      colour[3] = read_sample<Sample>(row, stored - 1);
    } else if (colour[0] != key[0] || colour[1] != key[1] || colour[2] != key[2]) {
      colour[3] = std::numeric_limits<Sample>::max();
    }
    Sample pixel[4];
    write_pixel(colour, kChannels, pixel);
    std::memcpy(output + x * kChannels * sizeof(Sample), pixel, kChannels * sizeof(Sample));
  }
}

template <int kChannels>
void Converter::convert_to(const uint8_t* row, uint8_t* output, size_t pixels) const {
  switch (method_) {
    case Method::Copy:
      std::memcpy(output, row, pixels * kChannels);
      return;
    case Method::LookUp:
      return look_up<kChannels>(row, output, pixels);
    case Method::Shuffle:
      return shuffle(row, output, pixels);
    case Method::Compute:
      return depth_ == 16 ? compute<uint16_t, kChannels>(row, output, pixels)
                          : compute<uint8_t, kChannels>(row, output, pixels);
  }
}

void Converter::convert(const uint8_t* row, uint8_t* output, size_t pixels) const {
  switch (shape_.channels) {
    case 1:
      return convert_to<1>(row, output, pixels);
    case 2:
      return convert_to<2>(row, output, pixels);
    case 3:
      return convert_to<3>(row, output, pixels);
    default:
      return convert_to<4>(row, output, pixels);
  }
}

}  // namespace kiln::png
