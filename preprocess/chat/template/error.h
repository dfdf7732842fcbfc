// The exception that the template engine throws.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "dcp/error.h"

namespace dcp::jinja {

// The message has the form "line 12: the filter 'wordwrap' is not supported". The caller adds the file.
class TemplateError : public Error {
 public:
  enum class Cause : uint8_t {
    kSyntax,       // Jinja2 cannot parse the template either.
    kUnsupported,  // Jinja2 may accept this, but it lies outside the engine's subset.
    kRaised,       // The template called raise_exception.
    kFailed,       // Jinja2 fails on these values too, for example on adding a list to a string.
    kLimit,        // The template passed one of the limits.
  };

  // Line 0 means that the line is not known.
  TemplateError(Cause cause, uint32_t line, std::string_view reason);

  Cause cause() const { return cause_; }
  uint32_t line() const { return line_; }
  // The message without the line. For kRaised this is the template's own text.
  std::string_view reason() const { return what() + reason_offset_; }

 private:
  Cause cause_;
  uint32_t line_;
  size_t reason_offset_;
};

// These throw a TemplateError. While a template is rendered, the interpreter adds the line.
[[noreturn]] void throw_syntax(uint32_t line, std::string_view reason);
[[noreturn]] void throw_unsupported(std::string_view feature, uint32_t line = 0);
[[noreturn]] void throw_failed(std::string_view reason);
[[noreturn]] void throw_limit(std::string_view what, uint64_t limit, std::string_view unit,
                              uint32_t line = 0);

}  // namespace dcp::jinja
