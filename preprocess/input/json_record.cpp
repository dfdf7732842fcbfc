#include "preprocess/input/json_record.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <charconv>

#include "dcp/tokenizer.h"
#include "preprocess/input/json_outline.h"
#include "preprocess/input/json_string.h"

namespace dcp {
namespace {

using simdjson::dom::element;

static_assert(ByteBuffer::kPadding >= simdjson::SIMDJSON_PADDING &&
              simdjson::SIMDJSON_PADDING >= kTextPadding);

constexpr std::size_t kShortLineBytes = 256;
constexpr std::size_t kLargeOutlineBytes = 256 << 10;
// A lifted string leaves its number behind, padded to this size. No string that stays is as long.
constexpr std::size_t kStandInBytes = 48;

std::string_view describe(element value) {
  if (value.is_null()) return "null";
  if (value.is_object()) return "an object";
  if (value.is_array()) return "a list";
  if (value.is_string()) return "a string";
  return value.is_bool() ? "a boolean" : "a number";
}

}  // namespace

class JsonRecordParser::Impl {
 public:
  Impl(std::vector<std::string> keys, SpareMemory& spare) : keys_(std::move(keys)), texts_(spare) {
    record_.fields.resize(keys_.size());
    reset_parser();
  }

  const Record& parse(std::string_view line) {
    lifted_.clear();
    element root;
    if (line.size() > kShortLineBytes || parse_json(line, root) != simdjson::SUCCESS) {
      lift_strings(line);
      root = parse_outline();
    }
    if (!root.is_object())
      throw BadRecord(fmt::format("the record is {}, not a JSON object", describe(root)));
    record_.replaced_surrogates = 0;
    for (std::size_t i = 0; i < keys_.size(); ++i) read_field(root, keys_[i], record_.fields[i]);
    return record_;
  }

  void trim() {
    texts_.clear();
    outline_.clear();
    if (parser_.capacity() > kLargeOutlineBytes) reset_parser();
  }

 private:
  struct Text {
    std::string_view text;
    std::uint64_t replaced_surrogates = 0;
  };

  void reset_parser() {
    parser_ = simdjson::dom::parser();
    if (parser_.allocate(kShortLineBytes, kMostJsonLevels + 1) != simdjson::SUCCESS) throw std::bad_alloc();
  }

  simdjson::error_code parse_json(std::string_view json, element& root) {
    const simdjson::error_code error = parser_.parse(json.data(), json.size(), false).get(root);
    if (error != simdjson::MEMALLOC) return error;
    reset_parser();
    throw std::bad_alloc();
  }

  // Copies the line to `outline_`, but for the strings that are long or that simdjson would refuse.
  void lift_strings(std::string_view line) {
    if (!simdjson::validate_utf8(line)) throw BadRecord("the line is not valid UTF-8");
    texts_.clear();
    outline_.clear();
    char* out = reinterpret_cast<char*>(texts_.extend(line.size()).data());
    std::size_t copied = 0;
    for (std::size_t at = line.find('"'); at != std::string_view::npos; at = line.find('"', at + 1)) {
      const std::size_t start = at + 1;
      const UnescapedString string = unescape_json_string(line.substr(start), out);
      at = start + string.read_bytes;
      if (string.fault != nullptr) {
        throw BadRecord(fmt::format("invalid JSON: {} at byte {} of the line", string.fault, at + 1));
      }
      if (string.written_bytes < kStandInBytes && string.replaced_surrogates == 0) continue;
      outline_.append(line.substr(copied, start - copied));
      copied = at;
      char* const stand_in = reinterpret_cast<char*>(outline_.extend(kStandInBytes).data());
      std::to_chars(stand_in, std::fill_n(stand_in, kStandInBytes, ' '), lifted_.size());
      lifted_.push_back({{out, string.written_bytes}, string.replaced_surrogates});
      out += string.written_bytes;
    }
    outline_.append(line.substr(copied));
  }

  element parse_outline() {
    // simdjson takes many times a text's size before it finds such faults.
    if (outline_.size() > kLargeOutlineBytes) check_json_outline(outline_.text());
    element root;
    if (parse_json(outline_.text(), root) == simdjson::SUCCESS) return root;
    blank_json_numbers({outline_.data(), outline_.size()});
    const simdjson::error_code error = parse_json(outline_.text(), root);
    if (error == simdjson::SUCCESS) return root;
    check_json_outline(outline_.text());
    throw BadRecord(error == simdjson::NUMBER_ERROR
                        ? "invalid JSON: a number is malformed"
                        : "invalid JSON: a comma, colon, bracket, quote or value is missing or misplaced");
  }

  Text restore(std::string_view string) const {
    if (lifted_.empty() || string.size() != kStandInBytes) return {string};
    std::size_t number = 0;
    std::from_chars(string.data(), string.data() + string.size(), number);
    return lifted_[number];
  }

  // Of a key that is given twice, the last value counts.
  std::optional<element> find_child(element parent, std::string_view name) const {
    std::optional<element> found;
    if (!parent.is_object()) return found;
    for (const auto [key, value] : simdjson::dom::object(parent)) {
      if (restore(key).text == name) found = value;
    }
    return found;
  }

  void read_field(element root, const std::string& key, std::vector<std::string_view>& texts) {
    const std::optional<element> field = follow_key(
        root, key, [this](element parent, std::string_view name) { return find_child(parent, name); });
    if (!field) {
      std::vector<std::string_view> present;
      for (const auto pair : simdjson::dom::object(root)) present.push_back(restore(pair.key).text);
      fail_missing_key(key, present);
    }
    const auto add = [&](element value) {
      if (!value.is_string()) fail_not_text(key, describe(value), field->is_array());
      const Text text = restore(value.get_string().value_unsafe());
      texts.push_back(text.text);
      record_.replaced_surrogates += text.replaced_surrogates;
    };
    texts.clear();
    if (!field->is_array()) return add(*field);
    for (const element value : simdjson::dom::array(*field)) add(value);
  }

  const std::vector<std::string> keys_;
  simdjson::dom::parser parser_;
  ByteBuffer outline_;
  ByteBuffer texts_;
  std::vector<Text> lifted_;
  Record record_;
};

JsonRecordParser::JsonRecordParser(std::vector<std::string> keys, SpareMemory& spare)
    : impl_(std::make_unique<Impl>(std::move(keys), spare)) {}
JsonRecordParser::~JsonRecordParser() = default;
const Record& JsonRecordParser::parse(std::string_view line) { return impl_->parse(line); }
void JsonRecordParser::trim() { impl_->trim(); }

}  // namespace dcp
