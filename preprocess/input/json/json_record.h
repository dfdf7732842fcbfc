// Reads the texts under some keys from one line of JSONL.
//
// Thread safety: a parser belongs to one thread at a time.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "dcp/internal/byte_buffer.h"
#include "input/record.h"

namespace dcp {

class JsonRecordParser {
 public:
  JsonRecordParser(std::vector<std::string> keys, SpareMemory& spare);
  ~JsonRecordParser();

  // `line` has ByteBuffer's padding. The record lasts until the next call. Throws BadRecord if the line is
  // not a JSON object.
  RecordResult<const Record*> parse(std::string_view line);
  // Gives back the memory that an unusually large record took.
  void trim();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace dcp
