#include "dcp/internal/stored_json.h"

#include <format>

namespace dcp {
namespace {

constexpr int kMaxJsonDepth = 32;

struct RefusedJson : StoredJson::exception {
  explicit RefusedJson(const std::string& cause) : StoredJson::exception(0, cause.c_str()) {}
};

void check_json_depth(int depth) {
  if (depth > kMaxJsonDepth)
    throw RefusedJson(std::format("it nests more than {} levels deep", kMaxJsonDepth));
}

void check_nesting(const StoredJson& json, int depth) {
  if (!json.is_structured()) return;
  check_json_depth(depth);
  for (const StoredJson& element : json) check_nesting(element, depth + 1);
}

// Follows a parser's events, and keeps nothing but the depth.
class DepthCheck final : public nlohmann::json_sax<StoredJson> {
 public:
  bool start_object(std::size_t) override { return descend(1); }
  bool start_array(std::size_t) override { return descend(1); }
  bool end_object() override { return descend(-1); }
  bool end_array() override { return descend(-1); }
  bool parse_error(std::size_t, const std::string&, const StoredJson::exception& error) override {
    throw RefusedJson(error.what());
  }

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(std::int64_t) override { return true; }
  bool number_unsigned(std::uint64_t) override { return true; }
  bool number_float(double, const std::string&) override { return true; }
  bool string(std::string&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool key(std::string&) override { return true; }

 private:
  bool descend(int levels) {
    check_json_depth(depth_ += levels);
    return true;
  }

  int depth_ = 0;
};

}  // namespace

void refuse_stored_integer(const std::string& found, std::int64_t min, std::uint64_t max) {
  throw RefusedJson(std::format("expected a whole number from {} to {}, but found {}", min, max, found));
}

// Neither the parser nor the destructor recurses, so the depth can be checked afterwards. A callback of the
// parser could check it too, but makes a long list of objects take quadratic time.
StoredJson parse_stored_json(std::string_view text) {
  StoredJson json = StoredJson::parse(text);
  check_nesting(json, 1);
  return json;
}

// The CBOR parser does recurse, so a first pass stops it before it gets deep.
StoredJson parse_stored_cbor(std::string_view bytes) {
  DepthCheck check;
  StoredJson::sax_parse(bytes, &check, StoredJson::input_format_t::cbor);
  return StoredJson::from_cbor(bytes);
}

}  // namespace dcp
