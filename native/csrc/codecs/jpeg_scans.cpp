#include "codecs/jpeg_scans.h"

#include <algorithm>
#include <numeric>

#include "codecs/byte_reader.h"

namespace kiln::jpeg {
namespace {

enum Marker : uint8_t {
  kBaselineFrame = 0xC0,
  kExtendedFrame = 0xC1,
  kProgressiveFrame = 0xC2,
  kHuffmanTables = 0xC4,
  kFirstRestart = 0xD0,
  kStartOfImage = 0xD8,
  kEndOfImage = 0xD9,
  kStartOfScan = 0xDA,
  kQuantizationTables = 0xDB,
  kRestartInterval = 0xDD,
  kFirstApplication = 0xE0,
  kLastApplication = 0xEF,
  kComment = 0xFE,
};

ByteReader reader_of(Bytes bytes) {
  return {bytes, Endian::Big, "the data ends early"};
}

uint8_t read_marker(ByteReader& file) {
  require(file.u8() == 0xFF, "a marker is missing");
  uint8_t marker = file.u8();
  while (marker == 0xFF) {
    marker = file.u8();
  }
  return marker;
}

ByteReader read_segment(ByteReader& file) {
  const size_t size = file.u16();
  require(size >= 2, "a segment is too short");
  return reader_of(file.take(size - 2));
}

size_t divide_up(size_t dividend, size_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

struct Component {
  static constexpr uint8_t kNotSent = 0xFF;

  uint8_t id = 0;
  unsigned across = 0;  // the sampling factors
  unsigned down = 0;
  unsigned quantization = 0;
  std::array<uint8_t, 64> bits_to_come{};
  std::vector<uint64_t> nonzero;
};

}  // namespace

// One file's way through a ScanChecker. Everything throws at the first fault.
class ScanChecker::Pass {
 public:
  Pass(ScanChecker& checker, Bytes file, const Threads& threads)
      : checker_(checker), file_(reader_of(file)), threads_(threads) {}

  void run() {
    require(read_marker(file_) == kStartOfImage, "not a JPEG file");
    for (uint8_t marker = read_marker(file_); marker != kEndOfImage; marker = read_marker(file_)) {
      ByteReader segment = read_segment(file_);
      if (marker == kComment || (marker >= kFirstApplication && marker <= kLastApplication)) {
        continue;
      }
      read(marker, segment);
      require(segment.rest().size == 0, "a segment is too long");
    }
    require(has_scans_, "there is no scan");
    for (const Component& component : components_) {
      require(component.bits_to_come == std::array<uint8_t, 64>{}, "a scan is missing");
    }
  }

 private:
  void read(uint8_t marker, ByteReader& segment) {
    switch (marker) {
      case kBaselineFrame:
      case kExtendedFrame:
      case kProgressiveFrame:
        is_progressive_ = marker == kProgressiveFrame;
        return read_frame(segment);
      case kHuffmanTables:
        return read_huffman_tables(segment);
      case kQuantizationTables:
        return read_quantization_tables(segment);
      case kRestartInterval:
        restart_interval_ = segment.u16();
        return;
      case kStartOfScan:
        return walk_intervals(read_scan_header(segment));
      default:
        throw Error("an unusual marker");
    }
  }

  void read_frame(ByteReader& segment) {
    require(components_.empty() && segment.u8() == 8, "an unusual frame");
    height_ = segment.u16();
    width_ = segment.u16();
    components_.resize(segment.u8());
    require(height_ > 0 && width_ > 0 && (components_.size() == 1 || components_.size() == 3), "an unusual frame");
    for (Component& component : components_) {
      component.id = segment.u8();
      const uint8_t factors = segment.u8();
      component.across = factors >> 4;
      component.down = factors & 15;
      component.quantization = segment.u8();
      component.bits_to_come.fill(Component::kNotSent);
    }
    const Component& luma = components_[0];
    for (const Component& component : components_) {
      const auto divides = [](unsigned factor, unsigned most) { return factor > 0 && most > 0 && most % factor == 0; };
      const auto has_its_id = [&](const Component& other) { return other.id == component.id; };
      require(divides(component.across, luma.across) && divides(component.down, luma.down) && luma.across <= 4 &&
                  luma.down <= 4 && std::count_if(components_.begin(), components_.end(), has_its_id) == 1,
              "an unusual component");
    }
  }

  void read_huffman_tables(ByteReader& segment) {
    while (segment.rest().size > 0) {
      const uint8_t name = segment.u8();
      const Bytes counts = segment.take(16);
      const Bytes symbols = segment.take(std::accumulate(counts.data, counts.data + counts.size, size_t{0}));
      require((name & ~0x13) == 0 && symbols.size <= 256, "a bad Huffman table");
      const unsigned index = (name >> 4) * 4 + (name & 3);
      checker_.tables_[index].define({counts.data, counts.size + symbols.size}, index < 4);
      has_huffman_[index] = true;
    }
  }

  void read_quantization_tables(ByteReader& segment) {
    require(!has_scans_, "a late quantization table");
    while (segment.rest().size > 0) {
      const uint8_t name = segment.u8();
      require((name & ~0x13) == 0, "a bad quantization table");
      segment.skip(name >> 4 ? 128 : 64);
      has_quantization_[name & 3] = true;
    }
  }

  Scan read_scan_header(ByteReader& segment) {
    has_scans_ = true;
    const size_t count = segment.u8();
    ByteReader members = reader_of(segment.take(2 * count));
    Scan scan;
    scan.first = segment.u8();
    scan.last = segment.u8();
    const uint8_t bits = segment.u8();
    scan.kind = kind_of(scan, count, bits);

    auto component = components_.begin();
    for (size_t i = 0; i < count; ++i, ++component) {
      const uint8_t id = members.u8();
      component = std::find_if(component, components_.end(), [&](const Component& other) { return other.id == id; });
      require(component != components_.end(), "an unknown component");
      require(component->quantization < 4 && has_quantization_[component->quantization], "no quantization table");
      record_progress(*component, scan, bits);
      const Scan::Block block = tables_of(scan.kind, members.u8());
      // In a scan of one component, an MCU is one block.
      scan.blocks.insert(scan.blocks.end(), count == 1 ? 1 : component->across * component->down, block);
      scan.mcus = count == 1 ? count_mcus(component->across, component->down) : count_mcus(1, 1);
      if (scan.first > 0) {
        component->nonzero.resize(scan.mcus);  // The DC scan has shown that the file holds this many blocks.
        scan.nonzero = component->nonzero.data();
      }
    }
    require(count > 0 && scan.blocks.size() <= 10, "a bad number of blocks in an MCU");
    return scan;
  }

  size_t count_mcus(size_t across, size_t down) const {
    return divide_up(width_ * across, 8 * components_[0].across) * divide_up(height_ * down, 8 * components_[0].down);
  }

  // `bits` holds how many low bits earlier scans left out, and how many this one does.
  Scan::Kind kind_of(const Scan& scan, size_t components, uint8_t bits) const {
    if (!is_progressive_) {
      require(scan.first == 0 && scan.last == 63 && bits == 0, "a bad sequential scan");
      return Scan::Kind::Sequential;
    }
    const int before = bits >> 4;
    const int after = bits & 15;
    require(after <= 13 && (before == 0 || after == before - 1), "a bad refinement");
    if (scan.last == 0 && scan.first == 0) {
      return before == 0 ? Scan::Kind::FirstDc : Scan::Kind::RefinedDc;
    }
    require(components == 1 && scan.first > 0 && scan.first <= scan.last && scan.last <= 63, "a bad band");
    return before == 0 ? Scan::Kind::FirstAc : Scan::Kind::RefinedAc;
  }

  static void record_progress(Component& component, const Scan& scan, uint8_t bits) {
    require(scan.first == 0 || component.bits_to_come[0] != Component::kNotSent, "AC comes before DC");
    const int expected = bits >> 4 ? bits >> 4 : Component::kNotSent;
    for (unsigned i = scan.first; i <= scan.last; ++i) {
      require(component.bits_to_come[i] == expected, "the scans are out of order");
      component.bits_to_come[i] = bits & 15;
    }
  }

  Scan::Block tables_of(Scan::Kind kind, uint8_t names) {
    require((names & ~0x33) == 0, "a bad Huffman table");
    const auto table = [&](unsigned index) {
      require(has_huffman_[index], "no Huffman table");
      return &checker_.tables_[index];
    };
    const unsigned dc = names >> 4;
    const unsigned ac = 4 + (names & 3);
    switch (kind) {
      case Scan::Kind::Sequential:
        return {table(dc), table(ac), table(dc)->groups(), table(ac)->groups()};
      case Scan::Kind::FirstDc:
        return {table(dc)};
      case Scan::Kind::RefinedDc:
        return {};
      default:
        return {nullptr, table(ac)};
    }
  }

  void walk_intervals(const Scan& scan) {
    const size_t interval = restart_interval_ > 0 ? restart_interval_ : scan.mcus;
    for (size_t begin = 0, restarts = 0; begin < scan.mcus; begin += interval) {
      if (begin > 0) {
        require(read_marker(file_) == kFirstRestart + restarts++ % 8, "a restart marker is missing");
      }
      const size_t end = std::min(begin + interval, scan.mcus);
      const Bytes data = read_coded_data();
      // Some cameras pad the end of their scan.
      const bool may_be_padded = !is_progressive_ && end == scan.mcus;
      require(walk(scan, begin, end, data, threads_) == data.size || may_be_padded, "a scan is too long");
    }
  }

  // Copies everything up to the next marker, without the zero that follows each 0xFF.
  Bytes read_coded_data() {
    std::vector<uint8_t>& buffer = checker_.unstuffed_;
    buffer.resize(std::max(buffer.size(), file_.rest().size + kReadAhead));
    for (size_t size = 0;;) {
      const Bytes rest = file_.rest();
      const auto* found = static_cast<const uint8_t*>(std::memchr(rest.data, 0xFF, rest.size));
      require(found != nullptr && found + 1 < rest.data + rest.size, "the end marker is missing");
      const size_t plain = static_cast<size_t>(found - rest.data);
      std::memcpy(buffer.data() + size, rest.data, plain + 1);
      if (found[1] != 0) {
        file_.skip(plain);
        return {buffer.data(), size + plain};
      }
      file_.skip(plain + 2);
      size += plain + 1;
    }
  }

  ScanChecker& checker_;
  ByteReader file_;
  const Threads& threads_;
  std::vector<Component> components_;
  size_t height_ = 0;
  size_t width_ = 0;
  size_t restart_interval_ = 0;
  bool is_progressive_ = false;
  bool has_scans_ = false;
  std::array<bool, 8> has_huffman_{};
  std::array<bool, 4> has_quantization_{};
};

bool ScanChecker::is_whole(Bytes file, const Threads& threads) {
  try {
    Pass(*this, file, threads).run();
    return true;
  } catch (const Error&) {
    return false;
  }
}

Layout read_layout(Bytes file) {
  ByteReader reader = reader_of(file);
  read_marker(reader);
  for (int baseline_components = -1;;) {
    const uint8_t marker = read_marker(reader);
    ByteReader segment = read_segment(reader);
    if (marker == kBaselineFrame) {
      segment.skip(5);
      baseline_components = segment.u8();
    } else if (marker == kStartOfScan) {
      return {file.size - reader.rest().size, segment.u8() == baseline_components};
    }
  }
}

}  // namespace kiln::jpeg
