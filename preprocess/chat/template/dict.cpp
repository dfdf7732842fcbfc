// Dicts keep their members in order. A large dict is followed in memory by a hash index of its keys.

#include <algorithm>
#include <bit>
#include <format>
#include <functional>

#include "chat/template/error.h"
#include "chat/template/heap.h"
#include "chat/template/value.h"

namespace dcp::jinja {
namespace {

// Python treats 1, 1.0 and True as one key. A long double holds every integer and every double exactly.
long double numeric_key(Value key) {
  return key.is(Kind::kFloat) ? key.as_real() : static_cast<long double>(key.as_integer());
}

void check_key(Value key) {
  if (key.is_text() || key.is_integral() || key.is(Kind::kNone)) return;
  if (key.is(Kind::kFloat) && key.as_real() == key.as_real()) return;
  throw_unsupported(std::format("a dict key of type {}", type_name(key)));
}

bool is_same_key(Value a, Value b) {
  if (a.is_text() || b.is_text()) return a.is_text() && b.is_text() && a.text() == b.text();
  if (a.is(Kind::kNone) || b.is(Kind::kNone)) return a.kind() == b.kind();
  return numeric_key(a) == numeric_key(b);
}

// An open-addressed table. Each slot holds a member's position plus one, or 0 if it is free.
class KeyIndex {
 public:
  static size_t slots_for(size_t members) { return std::bit_ceil(2 * members); }

  KeyIndex(const Member* members, uint32_t* slots, size_t count) : members_(members), slots_(slots, count) {}

  // Returns the slot that holds the key, or the free slot where it belongs.
  uint32_t& slot_of(Value key) const {
    const size_t hash = key.is_text() ? std::hash<std::string_view>()(key.text())
                                      : std::hash<double>()(static_cast<double>(numeric_key(key))) +
                                            (key.is_integral() ? large_integer_bits(key) : 0);
    // The address is a seed, so that a template cannot choose keys that share a slot.
    size_t at = ((hash ^ reinterpret_cast<uintptr_t>(members_)) * 0x9E3779B97F4A7C15) >> 32;
    while (true) {
      uint32_t& slot = slots_[at++ & (slots_.size() - 1)];
      if (slot == 0 || is_same_key(members_[slot - 1].key, key)) return slot;
    }
  }

 private:
  // Tells apart the integers that round to one double. It is 0 for an integer that equals a double.
  static size_t large_integer_bits(Value key) {
    const long double exact = numeric_key(key);
    return static_cast<size_t>(static_cast<int64_t>(exact - static_cast<double>(exact)));
  }

  const Member* members_;
  std::span<uint32_t> slots_;
};

KeyIndex index_after(Member* members, size_t count) {
  return {members, reinterpret_cast<uint32_t*>(members + count), KeyIndex::slots_for(count)};
}

}  // namespace

Value Heap::dict(std::span<const Member> members, Origin origin) {
  const bool is_indexed = members.size() > kMaxUnindexedMembers;
  const size_t slots = is_indexed ? KeyIndex::slots_for(members.size()) : 0;
  auto* kept = allocate<Member>(members.size() + slots * sizeof(uint32_t) / sizeof(Member));
  std::fill_n(reinterpret_cast<uint32_t*>(kept + members.size()), slots, 0);
  size_t count = 0;
  for (const Member& member : members) {
    check_key(member.key);
    size_t at = 0;
    if (is_indexed) {
      uint32_t& slot = index_after(kept, members.size()).slot_of(member.key);
      if (slot == 0) slot = count + 1;
      at = slot - 1;
    } else {
      while (at < count && !is_same_key(kept[at].key, member.key)) ++at;
    }
    if (at == count) {
      std::construct_at(kept + count++, member);
    } else {
      kept[at].value = member.value;
    }
  }
  // The index must follow the last member, so a dict that lost repeated keys is built again.
  if (is_indexed && count < members.size()) return dict({kept, count}, origin);
  return Value::object(Kind::kDict, kept, count, origin);
}

const Value* find_member(Value dict, Value key) {
  check_key(key);
  if (dict.size() > kMaxUnindexedMembers) {
    const uint32_t slot = index_after(dict.as<Member>(), dict.size()).slot_of(key);
    return slot == 0 ? nullptr : &dict.members()[slot - 1].value;
  }
  for (const Member& member : dict.members()) {
    if (is_same_key(member.key, key)) return &member.value;
  }
  return nullptr;
}

}  // namespace dcp::jinja
