// Finds a model's tokenizer files in the Hugging Face cache, or downloads them into it.
#pragma once

#include <string>
#include <string_view>

namespace dcp {

// Whether this has the form "name" or "owner/name" and is not evidently a file.
bool is_hub_name(std::string_view name);

// The folder with the tokenizer of the model's main branch. A complete copy in the cache is used without
// asking the hub, so that a job's tokenizer does not change under it.
std::string hub_folder(const std::string& name);

// `model` itself, unless it is a hub name and no file has that name.
std::string resolve_hub_name(const std::string& model);

}  // namespace dcp
