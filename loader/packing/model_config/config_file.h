// The keys of a Hugging Face config.json that describe its language model.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace dcp::packing {

// Families have their own names for one thing, so a look-up takes several names and uses the first that is
// set. A key whose value is null is not set. Every method throws Error for a value of the wrong type.
class ConfigFile {
 public:
  using Names = std::initializer_list<std::string_view>;

  explicit ConfigFile(std::string path);
  ~ConfigFile();

  const std::string& family() const { return family_; }  // This is "model_type".
  bool mentions(std::string_view name) const { return values_.contains(name); }
  bool is_list(std::string_view name) const;
  bool is_text(std::string_view name) const;
  // A key is on unless it is missing, null, false, 0 or empty.
  bool is_on(std::string_view name) const;
  std::vector<std::string_view> keys_that_are_on() const;

  // These return 0 or an empty value if no name is set.
  std::int64_t size(Names names) const;
  std::string text(std::string_view name) const;
  std::vector<std::int64_t> sizes(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;

  std::int64_t required_size(Names names) const;
  // Throws Error with the cause, and with the advice to describe the model by flags.
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  const nlohmann::json* find(std::string_view name) const;
  std::int64_t size_of(std::string_view name, const nlohmann::json& value) const;
  [[noreturn]] void fail_type(std::string_view name, std::string_view type) const;

  std::string path_;
  std::unique_ptr<nlohmann::json> root_;
  std::map<std::string, const nlohmann::json*, std::less<>> values_;
  std::string family_;
};

}  // namespace dcp::packing
