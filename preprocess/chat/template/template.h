// Renders a chat template as Jinja2 does in transformers' environment, and says where each byte came from.
//
// The engine supports the subset of Jinja that docs/reference/chat-templates.md lists. Whatever lies outside
// that subset is an error and never a different text. A template is untrusted: it reaches no files, and its
// steps, depth, memory and output are limited.
//
// A Template is immutable, so threads may share one. Each thread needs its own Renderer and Heap.
#pragma once

#include <cstdint>
#include <ctime>
#include <memory>
#include <span>
#include <string_view>

#include "chat/template/error.h"
#include "chat/template/heap.h"
#include "chat/template/value.h"

namespace dcp::jinja {

class Interpreter;
struct Program;

// Each limit applies to one rendering.
struct Limits {
  uint64_t max_steps = 1'000'000'000;
  size_t max_output_bytes = size_t{256} << 20;  // It also applies to each string that the template builds.
  size_t max_memory_bytes = size_t{1} << 30;
};

struct Range {
  uint32_t begin;
  uint32_t end;
};

// The output of one pass of a `for` loop.
struct Iteration {
  uint32_t begin;
  uint32_t end;
  Origin origin;   // The origin of the loop's item if that is a dict, and otherwise kFromTemplate.
  uint32_t depth;  // How many passes enclose this one.
};

struct Rendering {
  std::string_view text;
  // They cover the text in order, and none is empty.
  std::span<const Span> spans;
  // The output of each {% generation %} block, in order.
  std::span<const Range> generations;
  // With an origin on each message's dict, these say which turn wrote a byte of the template. They are in the
  // order in which they began. A pass is listed only if it wrote straight to the output, which a macro does
  // when its call is printed as it is, and which a {% set %} block never does.
  std::span<const Iteration> iterations;
};

// Copies are cheap, since they share the parsed program.
class Template {
 public:
  // Throws TemplateError, with the line and the name of whatever is wrong or not supported.
  static Template parse(std::string_view source);

  // Whether the template may read this variable of the caller, such as "tools" or "enable_thinking".
  bool reads_variable(std::string_view name) const;
  // Whether the name is an attribute (`m.thinking`) or a whole string literal (`m['thinking']`,
  // `'thinking' in m`, `m.role == 'tool'`) anywhere in the template. Comments and plain text do not count.
  bool mentions(std::string_view name) const;
  bool has_generation_blocks() const;
  // Whether the template may call strftime_now, so that its output depends on Renderer::set_time.
  bool reads_clock() const { return reads_variable("strftime_now"); }

 private:
  friend class Renderer;

  explicit Template(std::shared_ptr<const Program> program) : program_(std::move(program)) {}

  std::shared_ptr<const Program> program_;
};

struct Variable {
  std::string_view name;
  Value value;
};

class Renderer {
 public:
  explicit Renderer(Template parsed, Limits limits = {});
  Renderer(Renderer&&) noexcept;
  Renderer& operator=(Renderer&&) noexcept;
  ~Renderer();

  // Sets the local time that strftime_now formats. The default is the time at which the Renderer was made.
  void set_time(const std::tm& time);

  // The template sees exactly these variables. (transformers passes messages, add_generation_prompt, the
  // special tokens, and tools and documents, which are None if absent.) The result lives until the next call,
  // and its sources live as long as the caller's strings. The variables are not changed, so they can be
  // rendered again. Throws TemplateError, after which the Renderer can still be used.
  const Rendering& render(std::span<const Variable> variables);

 private:
  std::unique_ptr<Interpreter> interpreter_;
};

// Returns the string that the `tojson` filter gives, with its origins. The string lives in the heap.
Value to_json(Heap& heap, Value value);

}  // namespace dcp::jinja
