// Runs a codec over a list of tensors in parallel. Only the calling thread uses torch's dispatcher.
// `positions` says where each item stands in the user's list, for the message of an error.
#pragma once

#include "abi/abi.h"
#include "codecs/parallel.h"

namespace kiln {

using Tensors = std::vector<Tensor>;
using Positions = std::vector<int64_t>;

template <typename Job>
void run_on_items(const Tensors& items, const Positions& positions, int64_t threads, const Job& job) {
  require(positions.size() == items.size(), "Each item needs a position");
  if (const auto failure = run_in_parallel(items.size(), threads, job)) {
    throw Error(failure->reason + " (item " + std::to_string(positions[failure->index]) + " of the list)");
  }
}

// `decode` takes Bytes and a PixelSink.
template <typename Decode>
Tensors decode_all(const Tensors& files, const Positions& positions, int64_t threads, int64_t max_pixels,
                   const Decode& decode) {
  std::vector<TensorSink> sinks(files.size(), TensorSink(max_pixels));
  run_on_items(files, positions, threads, [&](size_t i) { decode(bytes_of(files[i]), sinks[i]); });
  Tensors images;
  for (const TensorSink& sink : sinks) {
    images.push_back(sink.image());
  }
  return images;
}

#ifdef TORCH_TARGET_VERSION
// `encode` takes an ImageView and gives a file.
template <typename Encode>
Tensors encode_all(const Tensors& images, const Positions& positions, int64_t threads, const Encode& encode) {
  std::vector<std::optional<Tensor>> slots(images.size());
  run_on_items(images, positions, threads, [&](size_t i) { slots[i] = tensor_of(encode(image_view_of(images[i]))); });
  Tensors files;
  for (const std::optional<Tensor>& slot : slots) {
    files.push_back(*slot);
  }
  return files;
}
#endif

}  // namespace kiln
