// Checks that a rendering holds every role, content, reasoning, tool and call of its record.
//
// Thread safety: it holds buffers and belongs to one thread at a time.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "chat/omissions.h"
#include "chat/rendering/template_input.h"
#include "chat/rendering/template_source.h"

namespace dcp {

// A rendering, with all that gives its origins their meaning.
struct RenderedChat {
  const jinja::Rendering& output;
  std::span<const Field> fields;
  Conversation messages;
};

class CompletenessCheck {
 public:
  explicit CompletenessCheck(const ChatTemplate& chat_template) : template_(chat_template) {}

  // Counts what may be left out. For anything else it throws a BadRecord that names the field.
  void run(const RenderedChat& chat, const InputForm& form, const DropPolicy& policy, NamedCounts& counts);

 private:
  enum class Written : std::uint8_t { kNothing, kSome, kAll };
  // A range of a field's text that is in the output.
  struct Piece {
    jinja::Origin origin;
    std::size_t begin;
    std::size_t end;
  };
  struct Missing {
    bool text = false;
    bool reasoning = false;  // Only reasoning that the content holds between tags.
  };

  void collect(const RenderedChat& chat);
  Missing find_missing(const Field& field, std::span<const Piece> pieces, bool may_hold_reasoning) const;
  bool is_disposable(std::string_view text) const;
  void check_roles(const RenderedChat& chat, const InputForm& form) const;

  const ChatTemplate& template_;
  std::vector<Written> written_;  // For each origin.
  std::vector<Piece> pieces_;
};

}  // namespace dcp
