#include "match/pattern_set.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <ranges>

#include "dcp/internal/huge_array.h"

namespace dcp::finding {

class PatternSet::LengthClass {
 public:
  virtual ~LengthClass() = default;
  virtual void find(const TextRange& range, std::vector<Match>& matches) const = 0;
};

namespace {

// A class has the patterns from `min_size` up to twice that size. The last class has all longer ones too.
struct ClassShape {
  std::size_t min_size = 0;
  std::size_t stride = 0;
  std::size_t key_sizes = 0;  // They are spread evenly over the class's sizes.

  constexpr std::size_t gram_size() const { return min_size - stride + 1; }
  constexpr std::size_t key_size(std::size_t key) const { return min_size + key * (min_size / key_sizes); }
  constexpr std::size_t key_of(std::size_t pattern_size) const {
    return std::min((pattern_size - min_size) / (min_size / key_sizes), key_sizes - 1);
  }
};

constexpr std::size_t kMaxKeyBytes = 32;
// In each class, `stride` times `key_sizes` is at most 8, so that an entry of the gram table is one byte.
constexpr std::array<ClassShape, 6> kClassShapes = {
    {{1, 1, 1}, {2, 1, 2}, {4, 1, 4}, {8, 2, 4}, {16, 4, 2}, {kMaxKeyBytes, 8, 1}}};

std::uint64_t load_word(const void* at) {
  std::uint64_t word = 0;
  std::memcpy(&word, at, sizeof(word));
  return word;
}

// Returns a bit for each of 64 bytes, which is set unless the byte is 0.
std::uint64_t nonzero_bytes(const std::uint8_t* bytes) {
  constexpr std::uint64_t kLowBits = 0x7F7F7F7F7F7F7F7F;
  constexpr std::uint64_t kGathersHighBits = 0x0002040810204081;
  std::uint64_t bits = 0;
  for (std::size_t at = 0; at < 64; at += 8) {
    const std::uint64_t word = load_word(bytes + at);
    bits |= ((((word & kLowBits) + kLowBits) | word) & ~kLowBits) * kGathersHighBits >> 56 << at;
  }
  return bits;
}

// Hashes `size` bytes, which are at most kMaxSize. Only the high bits of the result are well mixed.
template <std::size_t kMaxSize>
[[gnu::always_inline]] inline std::uint64_t hash_bytes(const char* bytes, std::size_t size) {
  static constexpr std::array<std::uint64_t, 4> kFactors = {0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F,
                                                            0xD6E8FEB86659FD93, 0xA0761D6478BD642F};
  static constexpr auto kOnesThenZeros = [] {
    std::array<std::uint8_t, 2 * kMaxKeyBytes> mask{};
    std::fill_n(mask.begin(), kMaxKeyBytes, 0xFF);
    return mask;
  }();
  std::uint64_t hash = 0;
#pragma GCC unroll 4
  for (std::size_t at = 0; at < kMaxSize; at += 8)
    hash += (load_word(bytes + at) & load_word(&kOnesThenZeros[kMaxKeyBytes - size + at])) * kFactors[at / 8];
  return hash;
}

// Returns the shift that turns a hash into an index of a table with at least this many entries.
int shift_for(std::size_t entries) { return std::countl_zero(std::max<std::uint64_t>(entries, 2) - 1); }
std::size_t entries_for(int shift) { return std::size_t{1} << (64 - shift); }

template <ClassShape kShape>
class HashedClass final : public PatternSet::LengthClass {
 public:
  HashedClass(std::span<const std::string_view> patterns, std::span<const std::uint32_t> members,
              std::span<std::uint32_t> next_equal)
      : bucket_shift_(shift_for(members.size())),
        gram_shift_(shift_for(std::max<std::size_t>(16 * members.size(), 1 << 15))),
        key_shift_(shift_for(std::max<std::size_t>(32 * members.size(), 1 << 15))) {
    fill_buckets(patterns, members);
    order_buckets(next_equal);
    // A pass of vector code takes about a sixteenth of the time of hashing at every offset.
    if (entries_.size() * kShape.stride > 16) {
      fill_filters();
    } else {
      for (const Entry& entry : entries_) literals_.emplace_back(entry.text, entry.pattern);
    }
  }

  void find(const TextRange& range, std::vector<Match>& matches) const override {
    for (const LiteralSearch& literal : literals_) literal.find(range, matches);
    if (!literals_.empty()) return;
    std::array<Candidate, 8 * kBlockProbes> candidates;
    for (std::size_t begin = range.begin; begin < range.end; begin += kBlockProbes * kShape.stride) {
      const TextRange block = {range.text, begin, std::min(begin + kBlockProbes * kShape.stride, range.end)};
      const std::size_t count = filter_by_gram(block, candidates.data());
      for (std::size_t first = 0; first < count; first += 64) {
        const std::span group(&candidates[first], std::min<std::size_t>(count - first, 64));
        for (std::uint64_t passed = filter_by_key(range.text, group); passed != 0; passed &= passed - 1) {
          const Candidate candidate = group[std::countr_zero(passed)];
          if (candidate.offset < block.end) search_bucket(range.text, candidate, matches);
        }
      }
    }
  }

 private:
  static constexpr std::size_t kBlockProbes = 512;

  struct Entry {
    std::string_view text;
    std::uint32_t pattern = 0;
    std::uint32_t prefix =
        PatternSet::kNone;  // The longest entry of the same bucket that this one starts with.
  };
  struct Candidate {
    std::uint32_t offset;
    std::uint32_t key;
  };

  static std::uint64_t hash_gram(const char* at) {
    return hash_bytes<kShape.gram_size()>(at, kShape.gram_size());
  }
  static std::uint64_t hash_key(const char* at, std::size_t key) {
    return hash_bytes<kShape.key_size(kShape.key_sizes - 1)>(at, kShape.key_size(key));
  }
  static std::uint64_t hash_key_of(std::string_view pattern) {
    return hash_key(pattern.data(), kShape.key_of(pattern.size()));
  }

  void fill_buckets(std::span<const std::string_view> patterns, std::span<const std::uint32_t> members) {
    bucket_starts_.resize(entries_for(bucket_shift_) + 1);
    for (const std::uint32_t member : members)
      ++bucket_starts_[hash_key_of(patterns[member]) >> bucket_shift_];
    std::partial_sum(bucket_starts_.begin(), bucket_starts_.end(), bucket_starts_.begin());
    entries_.resize(members.size());
    for (const std::uint32_t member : members)
      entries_[--bucket_starts_[hash_key_of(patterns[member]) >> bucket_shift_]] = {patterns[member], member};
  }

  // Sorts each bucket, keeps the first of equal patterns, and links each entry to its longest prefix.
  void order_buckets(std::span<std::uint32_t> next_equal) {
    const auto by_text = [](const Entry& entry) { return std::pair(entry.text, entry.pattern); };
    std::uint32_t kept = 0;
    for (std::size_t bucket = 0; bucket + 1 < bucket_starts_.size(); ++bucket) {
      const std::span own(entries_.begin() + bucket_starts_[bucket],
                          entries_.begin() + bucket_starts_[bucket + 1]);
      if (own.size() > 1) std::ranges::sort(own, {}, by_text);
      bucket_starts_[bucket] = kept;
      std::uint32_t last = PatternSet::kNone;
      for (std::uint32_t last_pattern = 0; Entry entry : own) {
        if (last != PatternSet::kNone && entries_[last].text == entry.text) {
          next_equal[last_pattern] = entry.pattern;
        } else {
          entry.prefix = last;
          while (entry.prefix != PatternSet::kNone && !entry.text.starts_with(entries_[entry.prefix].text))
            entry.prefix = entries_[entry.prefix].prefix;
          last = kept++;
          entries_[last] = entry;
        }
        last_pattern = entry.pattern;
      }
    }
    bucket_starts_.back() = kept;
    entries_.resize(kept);
  }

  void fill_filters() {
    grams_ = HugeArray<std::uint8_t>(entries_for(gram_shift_));
    keys_ = HugeArray<std::uint64_t>(entries_for(key_shift_) / 64);
    for (const Entry& entry : entries_) {
      const std::size_t key = kShape.key_of(entry.text.size());
      for (std::size_t back = 0; back < kShape.stride; ++back)
        grams_[hash_gram(entry.text.data() + back) >> gram_shift_] |= 1 << (key * kShape.stride + back);
      const std::uint64_t bit = hash_key_of(entry.text) >> key_shift_;
      keys_[bit / 64] |= std::uint64_t{1} << bit % 64;
    }
  }

  // In both filters, neither a branch nor the address of a store depends on a table while it is being read.
  // The cache misses of many lookups can then overlap.
  std::size_t filter_by_gram(const TextRange block, Candidate* candidates) const {
    const std::uint8_t* const grams = grams_.data();
    const int shift = gram_shift_;
    const std::size_t first_offset = block.begin + kShape.stride - 1;
    const std::size_t probes = (block.end - block.begin + kShape.stride - 1) / kShape.stride;
    // Bit `key * stride + back` says that a pattern with that key size may start `back` bytes before the
    // gram.
    std::array<std::uint8_t, kBlockProbes> starts{};
#pragma GCC unroll 4
    for (std::size_t probe = 0; probe < probes; ++probe)
      starts[probe] = grams[hash_gram(block.text.data() + first_offset + probe * kShape.stride) >> shift];

    std::size_t count = 0;
    for (std::size_t first = 0; first < probes; first += 64) {
      for (std::uint64_t passed = nonzero_bytes(&starts[first]); passed != 0; passed &= passed - 1) {
        const std::size_t probe = first + std::countr_zero(passed);
        std::uint32_t bits = starts[probe];
        do {
          const std::uint32_t bit = std::countr_zero(bits);
          candidates[count++] = {
              static_cast<std::uint32_t>(first_offset + probe * kShape.stride - bit % kShape.stride),
              static_cast<std::uint32_t>(bit / kShape.stride)};
          bits &= bits - 1;
        } while (bits != 0);
      }
    }
    return count;
  }

  // Returns a bit for each of up to 64 candidates.
  std::uint64_t filter_by_key(std::string_view text, std::span<const Candidate> candidates) const {
    std::uint64_t passed = 0;
    for (const Candidate& candidate : candidates | std::views::reverse) {
      const std::uint64_t bit = hash_key(text.data() + candidate.offset, candidate.key) >> key_shift_;
      passed = 2 * passed + (keys_[bit / 64] >> bit % 64 & 1);
    }
    return passed;
  }

  // Any entry that the text starts with is also a prefix of the last entry that does not sort after the text.
  void search_bucket(std::string_view text, Candidate candidate, std::vector<Match>& matches) const {
    text.remove_prefix(candidate.offset);
    const std::size_t bucket = hash_key(text.data(), candidate.key) >> bucket_shift_;
    const auto first = entries_.begin() + bucket_starts_[bucket];
    const auto end = entries_.begin() + bucket_starts_[bucket + 1];
    if (first == end) return;
    const auto after = std::ranges::upper_bound(first + 1, end, text, {}, &Entry::text);
    for (std::uint32_t at = after - 1 - entries_.begin(); at != PatternSet::kNone; at = entries_[at].prefix) {
      const Entry& entry = entries_[at];
      if (kShape.key_of(entry.text.size()) == candidate.key && text.starts_with(entry.text))
        matches.push_back({candidate.offset, entry.pattern});
    }
  }

  const int bucket_shift_;
  const int gram_shift_;
  const int key_shift_;
  std::vector<Entry> entries_;
  std::vector<std::uint32_t> bucket_starts_;
  HugeArray<std::uint8_t> grams_;
  HugeArray<std::uint64_t> keys_;
  std::vector<LiteralSearch> literals_;
};

}  // namespace

PatternSet::PatternSet(std::span<const std::string_view> patterns) : next_equal_(patterns.size(), kNone) {
  std::array<std::vector<std::uint32_t>, kClassShapes.size()> members;
  for (std::uint32_t pattern = 0; pattern < patterns.size(); ++pattern)
    members.at(std::bit_width(std::min(patterns[pattern].size(), kMaxKeyBytes)) - 1).push_back(pattern);
  const auto add_class = [&]<std::size_t kClass>() {
    if (members[kClass].empty()) return;
    classes_.push_back(
        std::make_unique<HashedClass<kClassShapes[kClass]>>(patterns, members[kClass], next_equal_));
  };
  [&]<std::size_t... kClasses>(std::index_sequence<kClasses...>) {
    (add_class.template operator()<kClasses>(), ...);
  }(std::make_index_sequence<kClassShapes.size()>());
}

PatternSet::~PatternSet() = default;

void PatternSet::find(const TextRange& range, std::vector<Match>& matches) const {
  for (const auto& length_class : classes_) length_class->find(range, matches);
}

}  // namespace dcp::finding
