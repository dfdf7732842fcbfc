#include "chat/template/error.h"

#include <format>

namespace dcp::jinja {
namespace {

std::string line_prefix(uint32_t line) { return line == 0 ? "" : std::format("line {}: ", line); }

}  // namespace

TemplateError::TemplateError(Cause cause, uint32_t line, std::string_view reason)
    : Error(line_prefix(line).append(reason)),
      cause_(cause),
      line_(line),
      reason_offset_(line_prefix(line).size()) {}

void throw_syntax(uint32_t line, std::string_view reason) {
  throw TemplateError(TemplateError::Cause::kSyntax, line, reason);
}

void throw_unsupported(std::string_view feature, uint32_t line) {
  throw TemplateError(TemplateError::Cause::kUnsupported, line, std::format("{} is not supported", feature));
}

void throw_failed(std::string_view reason) { throw TemplateError(TemplateError::Cause::kFailed, 0, reason); }

void throw_limit(std::string_view what, uint64_t limit, std::string_view unit, uint32_t line) {
  throw TemplateError(TemplateError::Cause::kLimit, line,
                      std::format("{} exceeds the limit of {} {}", what, limit, unit));
}

}  // namespace dcp::jinja
