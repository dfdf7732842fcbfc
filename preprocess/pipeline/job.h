// A job: checked options, the inputs that they name, and where its work is kept (see
// docs/reference/formats.md). It is immutable.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "chat/chat_layout.h"
#include "dcp/preprocess.h"
#include "input/chunk.h"
#include "input/files/input_files.h"

namespace dcp {

// The ids that go around the text's own.
struct Framing {
  std::vector<std::int32_t> before_sequence;
  std::vector<std::int32_t> after_sequence;
  std::optional<std::int32_t> after_document;
};

struct Job {
  Job(const PreprocessOptions& given_options, const Tokenizer& given_tokenizer,
      std::vector<std::string>& notes);

  // A pipe cannot be recognised again, so its job is never resumed and never up to date.
  bool is_repeatable() const;
  bool writes_bos() const;
  // Chat data has two datasets for its one key: the tokens, and then their loss mask.
  bool is_mask(std::size_t key) const { return chat && key == 1; }
  DType dtype_of(std::size_t key) const { return is_mask(key) ? DType::kUInt8 : dtype; }
  Provenance provenance(std::size_t key) const;

  // Spells a path in the job's output as the user spelt the output prefix.
  std::string as_typed(const std::string& path) const;
  // Whether the outputs are in object storage, and whether tasks also hand their parts over through it.
  bool is_remote() const { return is_url(prefixes[0]); }
  bool shares_parts() const { return is_remote() && options.task; }
  const std::string& work_root() const { return work_root_; }
  std::string directory() const { return work_root() + "/" + id; }
  std::string part_directory(int part) const;
  std::string draft_directory(int part, std::size_t key) const;
  std::string finished_directory() const { return directory() + "/finished"; }
  std::string finished_marker(int part) const { return finished_directory() + "/" + std::to_string(part); }
  // The datasets are sealed in order and published in order, so the last one speaks for all.
  bool is_sealed(int part) const;

  const PreprocessOptions& options;
  const Tokenizer& tokenizer;
  DType dtype;
  Framing framing;
  std::optional<ChatLayout> chat;
  std::vector<InputFile> inputs;
  std::vector<std::string> keys;
  std::vector<std::string> prefixes;  // One for each dataset. They are absolute, so a chdir does no harm.
  std::string id;                     // A fingerprint of all that decides the bytes.
  ReadSettings reading;

 private:
  std::string typed_prefix_;
  std::string absolute_prefix_;
  std::string work_root_;
};

}  // namespace dcp
