#include "codecs/png_kernels.h"

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))

#include <smmintrin.h>

#include <algorithm>

#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
#define KILN_SSE41
#define KILN_UNROLL
#else
#define KILN_SSE41 __attribute__((target("sse4.1")))
#define KILN_UNROLL _Pragma("GCC unroll 16")
#endif

namespace kiln::png {
namespace {

using Vector = __m128i;
constexpr int kVectorSize = 16;
constexpr uint8_t kZeroByte = 0x80;  // as an index of a byte shuffle

bool has_sse41() {
#if defined(_MSC_VER) && !defined(__clang__)
  int registers[4];
  __cpuid(registers, 1);
  return (registers[2] >> 19 & 1) != 0;
#else
  return __builtin_cpu_supports("sse4.1");
#endif
}

Vector load(const uint8_t* bytes) {
  return _mm_loadu_si128(reinterpret_cast<const Vector*>(bytes));
}

void store(uint8_t* bytes, Vector vector) {
  _mm_storeu_si128(reinterpret_cast<Vector*>(bytes), vector);
}

template <typename ByteAt>
Vector vector_of(const ByteAt& byte_at) {
  uint8_t bytes[kVectorSize];
  for (int i = 0; i < kVectorSize; ++i) {
    bytes[i] = static_cast<uint8_t>(byte_at(i));
  }
  return load(bytes);
}

template <int kLaneSize>
void interleave(Vector a, Vector b, Vector& low, Vector& high) {
  if constexpr (kLaneSize == 1) {
    low = _mm_unpacklo_epi8(a, b);
    high = _mm_unpackhi_epi8(a, b);
  } else if constexpr (kLaneSize == 2) {
    low = _mm_unpacklo_epi16(a, b);
    high = _mm_unpackhi_epi16(a, b);
  } else if constexpr (kLaneSize == 4) {
    low = _mm_unpacklo_epi32(a, b);
    high = _mm_unpackhi_epi32(a, b);
  } else {
    low = _mm_unpacklo_epi64(a, b);
    high = _mm_unpackhi_epi64(a, b);
  }
}

template <int kLanes>
inline void transpose(Vector (&square)[kLanes]) {
  KILN_UNROLL
  for (int round = 1; round < kLanes; round *= 2) {
    Vector next[kLanes];
    KILN_UNROLL
    for (int i = 0; i < kLanes / 2; ++i) {
      interleave<kVectorSize / kLanes>(square[i], square[i + kLanes / 2], next[2 * i], next[2 * i + 1]);
    }
    KILN_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      square[i] = next[i];
    }
  }
}

// Whether 2 * a <= b, which is safe from overflow as a <= b - a.
Vector at_most_half(Vector a, Vector b) {
  return _mm_cmpeq_epi8(_mm_min_epu8(a, _mm_subs_epu8(b, a)), a);
}

// Paeth's predictor in eight bits. It gives the larger of `left` and `above` if `corner` is no more than a third of the
// way from the smaller to it, the smaller if `corner` is two thirds of the way or more, and otherwise `corner`.
KILN_SSE41 inline Vector paeth(Vector left, Vector above, Vector corner) {
  const Vector low = _mm_min_epu8(left, above);
  const Vector high = _mm_max_epu8(left, above);
  const Vector over_low = _mm_subs_epu8(corner, low);
  const Vector under_high = _mm_subs_epu8(high, corner);
  const Vector low_or_corner = _mm_blendv_epi8(corner, low, at_most_half(under_high, over_low));
  return _mm_blendv_epi8(low_or_corner, high, at_most_half(over_low, under_high));
}

// Rounds down, where the instruction rounds up.
Vector average(Vector a, Vector b) {
  return _mm_sub_epi8(_mm_avg_epu8(a, b), _mm_and_si128(_mm_xor_si128(a, b), _mm_set1_epi8(1)));
}

// Note [Diagonals]
// A pixel depends on its neighbours to the left and above, so a row cannot be vectorised, but a diagonal can. Each lane
// of a vector follows one row, a pixel behind the lane before it:
//
//     lane 0   . . . 3 4 5 6      The pixels of one step share a number. What lies to their left is the result of the
//     lane 1   . . 3 4 5 6 .      step before. What lies above is that result moved up a lane, with a pixel from the
//     lane 2   . 3 4 5 6 . .      row over the band in lane 0. Transposing a square turns pieces of rows into steps,
//     lane 3   3 4 5 6 . . .      and back.
//
// None, Sub and Up are Paeth with some neighbours taken as zero, so masks let each lane have its own filter.
template <int kPixelSize>
struct Diagonals {
  static constexpr int kLaneSize = kPixelSize == 3 ? 4 : kPixelSize == 6 ? 8 : kPixelSize;
  static constexpr int kLanes = kVectorSize / kLaneSize;

  KILN_SSE41 static Vector load_pixels(const uint8_t* bytes) {
    if constexpr (kPixelSize == 3) {
      return _mm_shuffle_epi8(load(bytes), _mm_setr_epi8(0, 1, 2, -1, 3, 4, 5, -1, 6, 7, 8, -1, 9, 10, 11, -1));
    } else if constexpr (kPixelSize == 6) {
      return _mm_shuffle_epi8(load(bytes), _mm_setr_epi8(0, 1, 2, 3, 4, 5, -1, -1, 6, 7, 8, 9, 10, 11, -1, -1));
    } else {
      return load(bytes);
    }
  }

  KILN_SSE41 static void store_pixels(uint8_t* bytes, Vector pixels) {
    if constexpr (kPixelSize == 3) {
      pixels = _mm_shuffle_epi8(pixels, _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1));
    } else if constexpr (kPixelSize == 6) {
      pixels = _mm_shuffle_epi8(pixels, _mm_setr_epi8(0, 1, 2, 3, 4, 5, 8, 9, 10, 11, 12, 13, -1, -1, -1, -1));
    }
    store(bytes, pixels);
  }

  KILN_SSE41 static void unfilter(const Band& shared_band) {
    const Band band = shared_band;  // A copy cannot be aliased by the stores.
    const Vector filters = vector_of([&](int i) { return band.filtered[i / kLaneSize][-1]; });
    const Vector lane_numbers = vector_of([](int i) { return i / kLaneSize; });
    const Vector is_average = _mm_cmpeq_epi8(filters, _mm_set1_epi8(kAverage));
    const Vector uses_corner = _mm_cmpeq_epi8(filters, _mm_set1_epi8(kPaeth));
    const Vector uses_left = _mm_or_si128(uses_corner, _mm_cmpeq_epi8(filters, _mm_set1_epi8(kSub)));
    const Vector uses_above = _mm_or_si128(uses_corner, _mm_cmpeq_epi8(filters, _mm_set1_epi8(kUp)));

    Vector left = _mm_setzero_si128();
    Vector corner = _mm_setzero_si128();
    for (size_t x = 0; x < band.row_size + (kLanes - 1) * kPixelSize; x += kLanes * kPixelSize) {
      Vector square[kLanes];
      KILN_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        square[lane] = load_pixels(band.filtered[lane] + x - lane * kPixelSize);
      }
      transpose(square);
      if (x == 0) {
        KILN_UNROLL
        for (int step = 0; step < kLanes; ++step) {  // Clears the lanes that have yet to reach their rows.
          const Vector early = _mm_cmpgt_epi8(lane_numbers, _mm_set1_epi8(static_cast<char>(step)));
          square[step] = _mm_andnot_si128(early, square[step]);
        }
      }

      KILN_UNROLL
      for (int step = 0; step < kLanes; ++step) {
        const Vector over_band = load(band.above + x + step * kPixelSize + kLaneSize - kVectorSize);
        const Vector above = _mm_alignr_epi8(left, over_band, kVectorSize - kLaneSize);
        const Vector averaged = _mm_add_epi8(square[step], _mm_and_si128(is_average, average(left, above)));
        const Vector predicted = paeth(_mm_and_si128(left, uses_left), _mm_and_si128(above, uses_above), corner);
        square[step] = left = _mm_add_epi8(averaged, predicted);
        corner = _mm_and_si128(above, uses_corner);
      }

      transpose(square);
      KILN_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        store_pixels(band.output[lane] + x - lane * kPixelSize, square[lane]);
      }
    }
  }
};

template <int kShift>
Vector running_sums(Vector pixels) {
  if constexpr (kShift < kVectorSize) {
    return running_sums<2 * kShift>(_mm_add_epi8(pixels, _mm_slli_si128(pixels, kShift)));
  } else {
    return pixels;
  }
}

template <int kPixelSize>
KILN_SSE41 void undo_sub(const uint8_t* filtered, uint8_t* output, size_t row_size) {
  constexpr int kStep = kVectorSize / kPixelSize * kPixelSize;
  const Vector repeat_last = vector_of([](int i) { return kStep - kPixelSize + i % kPixelSize; });
  Vector carried = _mm_setzero_si128();
  for (size_t x = 0; x < row_size; x += kStep) {
    const Vector sums = running_sums<kPixelSize>(load(filtered + x));
    store(output + x, _mm_add_epi8(sums, carried));
    carried = _mm_add_epi8(carried, _mm_shuffle_epi8(sums, repeat_last));
  }
}

KILN_SSE41 size_t shuffle_pixels(const Shuffle& shuffle, const uint8_t* input, uint8_t* output, size_t pixels) {
  const size_t input_size = shuffle.input_size;
  const size_t output_size = shuffle.output_size;
  const size_t step = kVectorSize / std::max(input_size, output_size);
  uint8_t indices[kVectorSize] = {};
  for (size_t pixel = 0; pixel < step; ++pixel) {
    for (size_t i = 0; i < output_size; ++i) {
      const uint8_t source = shuffle.sources[i];
      indices[pixel * output_size + i] =
          source == Shuffle::kOpaque ? kZeroByte : static_cast<uint8_t>(pixel * input_size + source);
    }
  }
  const Vector order = load(indices);
  const Vector opaque = _mm_cmplt_epi8(order, _mm_setzero_si128());
  size_t x = 0;
  for (; x * output_size + kVectorSize <= pixels * output_size; x += step) {
    store(output + x * output_size, _mm_or_si128(_mm_shuffle_epi8(load(input + x * input_size), order), opaque));
  }
  return x;
}

template <int kPixelSize>
Kernels kernels_for() {
  return {Diagonals<kPixelSize>::kLanes, Diagonals<kPixelSize>::unfilter, undo_sub<kPixelSize>, shuffle_pixels};
}

}  // namespace

Kernels vector_kernels(int pixel_size) {
  static const bool usable = has_sse41();
  switch (usable ? pixel_size : 0) {
    case 1:
      return kernels_for<1>();
    case 2:
      return kernels_for<2>();
    case 3:
      return kernels_for<3>();
    case 4:
      return kernels_for<4>();
    case 6:
      return kernels_for<6>();
    case 8:
      return kernels_for<8>();
    default:
      return {};
  }
}

}  // namespace kiln::png

#else

kiln::png::Kernels kiln::png::vector_kernels(int /*pixel_size*/) {
  return {};
}

#endif
