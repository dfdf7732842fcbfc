#include "input/json/json_record.h"

#include <expected>
#include <ranges>

#include "input/json/json_line.h"

namespace dcp {

class JsonRecordParser::Impl {
 public:
  Impl(std::vector<std::string> keys, SpareMemory& spare) : keys_(std::move(keys)), json_(spare) {
    record_.fields.resize(keys_.size());
  }

  RecordResult<const Record*> parse(std::string_view line) {
    const JsonLine::Element root = json_.parse(line);
    record_.replaced_surrogates = 0;
    for (auto&& [key, texts] : std::views::zip(keys_, record_.fields)) {
      if (const auto read = read_field(root, key, texts); !read) return std::unexpected(read.error());
    }
    return &record_;
  }

  void trim() { json_.trim(); }

 private:
  RecordResult<void> read_field(JsonLine::Element root, const std::string& key,
                                std::vector<std::string_view>& texts) {
    const std::optional<JsonLine::Element> field = follow_key(
        root, key,
        [this](JsonLine::Element parent, std::string_view name) { return json_.find_child(parent, name); });
    if (!field) return std::unexpected(missing_key(key, json_.keys_of(root)));
    const auto add = [&](JsonLine::Element value) -> RecordResult<void> {
      if (!value.is_string()) return std::unexpected(not_text(key, describe(value), field->is_array()));
      const JsonLine::Text text = json_.restore(value.get_string().value_unsafe());
      texts.push_back(text.text);
      record_.replaced_surrogates += text.replaced_surrogates;
      return {};
    };
    texts.clear();
    if (!field->is_array()) return add(*field);
    for (const JsonLine::Element value : simdjson::dom::array(*field)) {
      if (auto added = add(value); !added) return added;
    }
    return {};
  }

  const std::vector<std::string> keys_;
  JsonLine json_;
  Record record_;
};

JsonRecordParser::JsonRecordParser(std::vector<std::string> keys, SpareMemory& spare)
    : impl_(std::make_unique<Impl>(std::move(keys), spare)) {}
JsonRecordParser::~JsonRecordParser() = default;
RecordResult<const Record*> JsonRecordParser::parse(std::string_view line) { return impl_->parse(line); }
void JsonRecordParser::trim() { impl_->trim(); }

}  // namespace dcp
