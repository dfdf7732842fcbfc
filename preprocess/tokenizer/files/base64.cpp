#include "tokenizer/files/base64.h"

#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>

namespace dcp {

bool decode_base64(std::string_view text, std::string& bytes) {
  namespace it = boost::archive::iterators;
  using Bytes = it::transform_width<it::binary_from_base64<const char*>, 8, 6>;
  const std::string_view digits = text.substr(0, text.find_last_not_of('=') + 1);
  if (text.size() % 4 != 0 || text.size() - digits.size() > 2 || digits.contains('=')) return false;
  bytes.resize(digits.size() * 3 / 4);
  try {
    Bytes next(text.data());
    for (char& byte : bytes) {
      byte = *next;
      ++next;
    }
  } catch (const it::dataflow_exception&) {
    return false;
  }
  return true;
}

}  // namespace dcp
