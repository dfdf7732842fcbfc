#include "bindings/corpus/chat.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/gil.h"
#include "dcp/error.h"
#include "dcp/internal/hub.h"

namespace dcp::python {
namespace {

// The pipeline's threads call it, so each member takes the GIL.
class PythonRenderer final : public ChatRenderer {
 public:
  PythonRenderer(nb::handle factory, const Tokenizer& tokenizer) {
    const TokenizerInfo& info = tokenizer.info();
    const std::string path = resolve_hub_name(info.options.model);
    const auto spell = [&](std::optional<std::int32_t> id) {
      return id ? std::optional(tokenizer.decode(std::array{std::int64_t{*id}})) : std::nullopt;
    };
    const GilLock gil;
    nb::dict added;
    for (const AddedToken& token : tokenizer.added_tokens()) added[nb::cast(token.text)] = token.special;
    renderer_ = factory(nb::bytes(path.data(), path.size()), added, spell(info.bos_id), spell(info.eos_id));
  }
  ~PythonRenderer() override {
    if (is_python_shutting_down()) {
      renderer_.release();
      return;
    }
    const nb::gil_scoped_acquire gil;
    renderer_.reset();
  }

  std::string identity() const override { return attribute<std::string>("identity"); }
  std::vector<std::string> turn_tokens() const override {
    return attribute<std::vector<std::string>>("turn_tokens");
  }

  std::vector<std::vector<ChatSpan>> render(std::string_view record,
                                            std::span<const Conversation> conversations) const override {
    const GilLock gil;
    nb::list listed;
    for (const Conversation conversation : conversations) {
      nb::list messages;
      for (const ChatMessage& message : conversation) {
        messages.append(nb::make_tuple(message.role, message.content, message.supervised,
                                       to_str(message.list_key), message.list_index));
      }
      listed.append(messages);
    }
    const nb::object result = renderer_.attr("render")(record, listed);
    if (nb::isinstance<nb::str>(result)) throw Error(nb::cast<std::string>(result));
    std::vector<std::vector<ChatSpan>> rendered;
    for (const nb::handle spans : result) {
      rendered.emplace_back();
      for (const nb::handle span : spans) {
        auto [text, supervised] = nb::cast<std::pair<std::string, bool>>(span);
        rendered.back().push_back({std::move(text), supervised});
      }
    }
    return rendered;
  }

 private:
  template <typename T>
  T attribute(const char* name) const {
    const GilLock gil;
    return nb::cast<T>(renderer_.attr(name));
  }

  nb::object renderer_;
};

}  // namespace

void use_chat_renderer(nb::handle factory, ChatOptions& options) {
  if (factory.is_none()) return;
  options.make_renderer = [factory](const Tokenizer& tokenizer) {
    return std::make_unique<PythonRenderer>(factory, tokenizer);
  };
}

}  // namespace dcp::python
