#include "input/json/json_line.h"

#include <format>

#include "dcp/tokenizer.h"
#include "input/json/json_outline.h"
#include "input/json/json_string.h"
#include "input/record.h"

namespace dcp {
namespace {

static_assert(ByteBuffer::kPadding >= simdjson::SIMDJSON_PADDING &&
              simdjson::SIMDJSON_PADDING >= kTextPadding);

constexpr std::size_t kShortLineBytes = 256;
constexpr std::size_t kLargeOutlineBytes = 256 << 10;

}  // namespace

std::string_view describe(JsonLine::Element value) {
  if (value.is_null()) return "null";
  if (value.is_object()) return "an object";
  if (value.is_array()) return "a list";
  if (value.is_string()) return "a string";
  return value.is_bool() ? "a boolean" : "a number";
}

JsonLine::Element JsonLine::parse_value(std::string_view text) {
  blanked_numbers_.clear();
  lifted_.clear();
  Element root;
  if (text.size() <= kShortLineBytes && parse_json(text, root) == simdjson::SUCCESS) return root;
  lift_strings(text);
  return parse_outline();
}

JsonLine::Element JsonLine::parse(std::string_view line) {
  const Element root = parse_value(line);
  if (!root.is_object()) throw BadRecord(std::format("the record is {}, not a JSON object", describe(root)));
  return root;
}

void JsonLine::trim() {
  texts_.clear();
  outline_.clear();
  if (parser_.capacity() > kLargeOutlineBytes) reset_parser();
  if (blanked_numbers_.capacity() > kLargeOutlineBytes) blanked_numbers_ = std::string();
}

std::vector<std::string_view> JsonLine::keys_of(Element object) const {
  std::vector<std::string_view> keys;
  for (const auto pair : simdjson::dom::object(object)) keys.push_back(restore(pair.key).text);
  return keys;
}

void JsonLine::reset_parser() {
  parser_ = simdjson::dom::parser();
  if (parser_.allocate(kShortLineBytes, kMostJsonLevels + 1) != simdjson::SUCCESS) throw std::bad_alloc();
}

simdjson::error_code JsonLine::parse_json(std::string_view json, Element& root) {
  const simdjson::error_code error = parser_.parse(json.data(), json.size(), false).get(root);
  if (error != simdjson::MEMALLOC) return error;
  reset_parser();
  throw std::bad_alloc();
}

// Copies the line to `outline_`, but for the strings that are long or that simdjson would refuse.
void JsonLine::lift_strings(std::string_view line) {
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
      throw BadRecord(std::format("invalid JSON: {} at byte {} of the line", string.fault, at + 1));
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

JsonLine::Element JsonLine::parse_outline() {
  // simdjson takes many times a text's size before it finds such faults.
  if (outline_.size() > kLargeOutlineBytes) check_json_outline(outline_.text());
  Element root;
  if (parse_json(outline_.text(), root) == simdjson::SUCCESS) return root;
  blank_json_numbers({outline_.data(), outline_.size()}, blanked_numbers_);
  const simdjson::error_code error = parse_json(outline_.text(), root);
  if (error == simdjson::SUCCESS) return root;
  check_json_outline(outline_.text());
  throw BadRecord(error == simdjson::NUMBER_ERROR
                      ? "invalid JSON: a number is malformed"
                      : "invalid JSON: a comma, colon, bracket, quote or value is missing or misplaced");
}

}  // namespace dcp
