#include "input/files/file_signature.h"

#include <algorithm>
#include <array>
#include <format>

#include "dcp/error.h"
#include "dcp/text_file.h"

namespace dcp {
namespace {

using namespace std::string_view_literals;

struct Refusal {
  std::string_view signature;
  std::size_t offset;
  const char* message;
};

constexpr const char* kWideText =
    "is UTF-16 or UTF-32 text. Convert it to UTF-8, as with iconv -f UTF-16 -t UTF-8";
constexpr std::array kRefusals = {
    Refusal{"\xFF\xFE", 0, kWideText},
    Refusal{"\xFE\xFF", 0, kWideText},
    Refusal{"\0\0\xFE\xFF"sv, 0, kWideText},
    Refusal{"{\0"sv, 0, kWideText},
    Refusal{"\0{"sv, 0, kWideText},
    Refusal{"\xFD\x37zXZ", 0, "is compressed with xz. Pipe it in: xzcat FILE | dcp-preprocess --input -"},
    Refusal{"BZh", 0, "is compressed with bzip2. Pipe it in: bzcat FILE | dcp-preprocess --input -"},
    Refusal{"\x04\x22\x4D\x18", 0,
            "is compressed with LZ4. Pipe it in: lz4cat FILE | dcp-preprocess --input -"},
    Refusal{"PK\x03\x04", 0, "is a zip archive. Unpack it first"},
    Refusal{"ustar\0"sv, 257, "is a tar archive. Unpack it first"},
    Refusal{"ustar  \0"sv, 257, "is a tar archive. Unpack it first"},
    Refusal{"ARROW1", 0, "is an Arrow file. Save it as Parquet or JSONL"},
    Refusal{"\xFF\xFF\xFF\xFF", 0, "is an Arrow stream. Save it as Parquet or JSONL"},
    Refusal{"version https://git-lfs", 0, "is a Git LFS pointer, not the data. Fetch that with git lfs pull"},
    Refusal{"PAR1", 0, "is Parquet, which cannot be read from a pipe or an archive. Give the file itself"}};

std::string_view without_leading_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

}  // namespace

Container find_container(std::string_view head) {
  if (head.starts_with("\x1F\x8B")) return Container::kGzip;
  const bool is_skippable_frame =
      head.size() >= 4 && (head[0] & 0xF0) == 0x50 && head.substr(1, 3) == "\x2A\x4D\x18";
  if (head.starts_with("\x28\xB5\x2F\xFD") || is_skippable_frame) return Container::kZstd;
  return head.starts_with("PAR1") ? Container::kParquet : Container::kNone;
}

bool starts_as_jsonl(std::string_view head) {
  const std::string_view rest = without_leading_blanks(without_byte_order_mark(head));
  return !head.empty() && (rest.empty() || rest.starts_with('{'));
}

void check_is_jsonl(const std::string& name, std::string_view head) {
  const auto refuse = [&](std::string_view message) {
    throw Error(std::format("{}: the file {}", name, message));
  };
  for (const Refusal& refusal : kRefusals) {
    if (head.substr(std::min(refusal.offset, head.size())).starts_with(refusal.signature))
      refuse(refusal.message);
  }
  if (find_container(head) != Container::kNone) refuse("is compressed twice. Decompress it once first");
  head = without_leading_blanks(without_byte_order_mark(head));
  if (head.starts_with('[') && without_leading_blanks(head.substr(1)).starts_with('{')) {
    refuse("is one JSON array, not JSONL with a record on each line. Convert it with jq -c '.[]'");
  }
  if ((head.starts_with("{\n") || head.starts_with("{\r\n")) &&
      without_leading_blanks(head.substr(1)).starts_with('"')) {
    refuse("is indented JSON, not JSONL with a record on each line. Convert it with jq -c .");
  }
}

}  // namespace dcp
