#include "chat/template/template.h"

#include <utility>

#include "chat/template/builtins/json.h"
#include "chat/template/interpreter.h"
#include "chat/template/syntax/parser.h"
#include "chat/template/syntax/resolver.h"

namespace dcp::jinja {

Template Template::parse(std::string_view source) {
  auto program = std::make_shared<Program>();
  parse_program(source, *program);
  resolve_names(*program);
  return Template(std::move(program));
}

bool Template::reads_variable(std::string_view name) const { return program_->inputs.contains(name); }

bool Template::mentions(std::string_view name) const { return program_->mentioned.contains(name); }

bool Template::has_generation_blocks() const { return program_->has_generation_blocks; }

Renderer::Renderer(Template parsed, Limits limits)
    : interpreter_(std::make_unique<Interpreter>(std::move(parsed.program_), limits)) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  set_time(local);
}

Renderer::Renderer(Renderer&&) noexcept = default;
Renderer& Renderer::operator=(Renderer&&) noexcept = default;
Renderer::~Renderer() = default;

void Renderer::set_time(const std::tm& time) { interpreter_->set_time(time); }

const Rendering& Renderer::render(std::span<const Variable> variables) {
  return interpreter_->render(variables);
}

Value to_json(Heap& heap, Value value) {
  Context context(heap, Limits().max_steps);
  TextBuilder text(heap);
  write_json(context, text, value, {});
  return text.finish();
}

}  // namespace dcp::jinja
