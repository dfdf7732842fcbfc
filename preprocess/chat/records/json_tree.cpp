#include "chat/records/json_tree.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <memory_resource>
#include <ranges>

#include "input/json/json_line.h"
#include "input/record.h"

namespace dcp {
namespace {

using NodeKind = JsonNode::Kind;

std::string_view copy_text(std::string_view text, std::pmr::memory_resource& memory) {
  char* const copy = static_cast<char*>(memory.allocate(text.size() + 1, 1));
  *std::ranges::copy(text, copy).out = '\0';
  return {copy, text.size()};
}

std::span<JsonNode> allocate_nodes(std::size_t count, std::pmr::memory_resource& memory) {
  const std::span nodes(std::pmr::polymorphic_allocator<JsonNode>(&memory).allocate(count), count);
  std::ranges::uninitialized_default_construct(nodes);
  return nodes;
}

// Copies what simdjson has parsed into nodes.
class NodeBuilder {
 public:
  // With `copies_strings`, the nodes stay valid after `line` has parsed another text.
  NodeBuilder(const JsonLine& line, bool copies_strings, std::pmr::memory_resource& memory,
              std::uint64_t& surrogates)
      : line_(line),
        copies_strings_(copies_strings),
        memory_(memory),
        surrogates_(surrogates),
        numbers_(line.blanked_numbers()) {}

  void build(JsonLine::Element value, JsonNode& node, std::span<const std::string> keys = {}) {
    using Type = simdjson::dom::element_type;
    switch (value.type()) {
      case Type::OBJECT:
        return build_object(simdjson::dom::object(value), node, keys);
      case Type::ARRAY:
        return build_list(simdjson::dom::array(value), node);
      case Type::STRING:
        node.kind = NodeKind::kString;
        node.text = restore(value.get_string().value_unsafe());
        return;
      case Type::BOOL:
        node.kind = NodeKind::kBool;
        node.integer = value.get_bool().value_unsafe() ? 1 : 0;
        return;
      case Type::NULL_VALUE:
        return;
      default:
        return build_number(value, node);
    }
  }

 private:
  // simdjson's own size() stops counting at 2^24.
  static std::size_t count(const auto& container) {
    if (container.size() < 0xFFFFFF) return container.size();
    std::size_t size = 0;
    for (auto at = container.begin(); at != container.end(); ++at) ++size;
    return size;
  }

  void build_list(simdjson::dom::array list, JsonNode& node) {
    const std::span<JsonNode> items = allocate_nodes(count(list), memory_);
    node.kind = NodeKind::kList;
    node.items = items;
    for (JsonNode* item = items.data(); const JsonLine::Element element : list) build(element, *item++);
  }

  void build_object(simdjson::dom::object object, JsonNode& node, std::span<const std::string> keys) {
    const std::span<JsonNode> members = allocate_nodes(count(object), memory_);
    node.kind = NodeKind::kObject;
    node.items = members;
    for (JsonNode* member = members.data(); const auto [key, value] : object) {
      member->key = restore(key);
      keys.empty() || std::ranges::contains(keys, member->key) ? build(value, *member) : skip(value);
      ++member;
    }
  }

  void build_number(JsonLine::Element value, JsonNode& node) {
    if (!numbers_.empty()) return parse_number(next_number(), node);
    if (value.type() == simdjson::dom::element_type::DOUBLE) {
      node.kind = NodeKind::kFloat;
      node.real = value.get_double().value_unsafe();
    } else if (value.get(node.integer) == simdjson::SUCCESS) {
      node.kind = NodeKind::kInteger;
    } else {
      parse_number(std::to_string(value.get_uint64().value_unsafe()), node);
    }
  }

  void parse_number(std::string_view text, JsonNode& node) {
    const char* const end = text.data() + text.size();
    if (text.find_first_not_of("-0123456789") != std::string_view::npos) {
      node.kind = NodeKind::kFloat;
      node.real = std::strtod(std::string(text).c_str(), nullptr);
    } else if (std::from_chars(text.data(), end, node.integer).ec == std::errc()) {
      node.kind = NodeKind::kInteger;
    } else {
      node.kind = NodeKind::kBigInteger;
      node.text = copy_text(text, memory_);
    }
  }

  std::string_view next_number() {
    const std::string_view number = numbers_.substr(0, numbers_.find(' '));
    numbers_.remove_prefix(number.size() + 1);
    return number;
  }

  // Passes over the numbers of a value that is not wanted, so that later numbers get their own text.
  void skip(JsonLine::Element value) {
    if (numbers_.empty()) return;
    if (value.is_number()) {
      next_number();
    } else if (value.is_array()) {
      for (const JsonLine::Element element : simdjson::dom::array(value)) skip(element);
    } else if (value.is_object()) {
      for (const auto member : simdjson::dom::object(value)) skip(member.value);
    }
  }

  std::string_view restore(std::string_view string) {
    const JsonLine::Text restored = line_.restore(string);
    surrogates_ += restored.replaced_surrogates;
    return copies_strings_ ? copy_text(restored.text, memory_) : restored.text;
  }

  const JsonLine& line_;
  const bool copies_strings_;
  std::pmr::memory_resource& memory_;
  std::uint64_t& surrogates_;
  std::string_view numbers_;
};

}  // namespace

bool JsonNode::is_blank() const {
  return is_null() || (is_list() && items.empty()) || (is_string() && (text.empty() || text == "[]"));
}

bool JsonNode::equals(int number) const {
  if (kind == Kind::kFloat) return real == number;
  return (kind == Kind::kInteger || kind == Kind::kBool) && integer == number;
}

const JsonNode* JsonNode::find(std::string_view name) const {
  if (!is_object()) return nullptr;
  for (const JsonNode& member : items | std::views::reverse) {
    if (member.key == name) return member.is_null() ? nullptr : &member;
  }
  return nullptr;
}

const JsonNode* JsonNode::find_any(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    if (const JsonNode* found = find(name)) return found;
  }
  return nullptr;
}

std::string_view JsonNode::describe() const {
  constexpr std::array<std::string_view, 8> kNames = {"null",     "a boolean", "a number", "a number",
                                                      "a number", "a string",  "a list",   "an object"};
  return kNames[static_cast<std::size_t>(kind)];
}

bool JsonNode::operator==(const JsonNode& other) const {
  const auto same = [](const JsonNode& a, const JsonNode& b) { return a.key == b.key && a == b; };
  return kind == other.kind && text == other.text && integer == other.integer && real == other.real &&
         std::ranges::equal(items, other.items, same);
}

struct JsonTree::State {
  explicit State(SpareMemory& spare) : record(spare), nested(spare), nested_text(spare) {}

  JsonLine record;
  JsonLine nested;
  ByteBuffer nested_text;
  // Most records fit this block, and then they allocate nothing.
  std::array<std::byte, 64 << 10> block;
  std::pmr::monotonic_buffer_resource memory{block.data(), block.size()};
  std::uint64_t surrogates = 0;
};

JsonTree::JsonTree(SpareMemory& spare) : state_(std::make_unique<State>(spare)) {}

JsonTree::~JsonTree() = default;

const JsonNode& JsonTree::parse_record(std::string_view line, std::span<const std::string> keys) {
  State& state = *state_;
  state.record.trim();
  state.memory.release();
  state.surrogates = 0;
  const JsonLine::Element root = state.record.parse(line);
  JsonNode& node = allocate_nodes(1, state.memory)[0];
  NodeBuilder(state.record, /*copies_strings=*/false, state.memory, state.surrogates).build(root, node, keys);
  return node;
}

const JsonNode* JsonTree::parse_text(std::string_view text) {
  State& state = *state_;
  state.nested.trim();
  state.nested_text.clear();
  state.nested_text.append(text);
  JsonLine::Element root;
  try {
    root = state.nested.parse_value(state.nested_text.text());
  } catch (const BadRecord&) {
    return nullptr;
  }
  JsonNode& node = allocate_nodes(1, state.memory)[0];
  NodeBuilder(state.nested, /*copies_strings=*/true, state.memory, state.surrogates).build(root, node);
  return &node;
}

std::string_view JsonTree::join(std::span<const std::string_view> pieces, std::string_view separator) {
  if (pieces.size() == 1) return pieces[0];
  std::string whole;
  for (std::string_view before; const std::string_view piece : pieces)
    whole.append(std::exchange(before, separator)).append(piece);
  return copy_text(whole, state_->memory);
}

const JsonNode& JsonTree::list(std::span<const JsonNode> items) {
  const std::span<JsonNode> nodes = allocate_nodes(items.size() + 1, state_->memory);
  std::ranges::copy(items, nodes.begin() + 1);
  nodes[0].kind = NodeKind::kList;
  nodes[0].items = nodes.subspan(1);
  return nodes[0];
}

std::uint64_t JsonTree::replaced_surrogates() const { return state_->surrogates; }

}  // namespace dcp
