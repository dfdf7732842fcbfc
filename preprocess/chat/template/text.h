// Strings whose bytes have several origins. Every string that a template builds, and its output, is one.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "chat/template/heap.h"
#include "chat/template/value.h"

namespace dcp::jinja {

// Bytes are only ever added at the end, so many strings can share one buffer.
struct TextBuffer {
  const Heap* owner = nullptr;
  char* data = nullptr;
  Span* spans = nullptr;
  uint32_t size = 0;
  uint32_t capacity = 0;
  uint32_t span_count = 0;
  uint32_t span_capacity = 0;
};

// Calls visit(bytes, origin, form, source) for each run of a string that has one origin.
template <typename Visit>
void for_each_run(Value string, Visit visit) {
  const std::string_view text = string.text();
  if (!string.is_built()) return visit(text, string.origin(), Form::kVerbatim, text);
  const TextPart& part = *string.as<TextPart>();
  const std::span<const Span> spans(part.buffer->spans, part.buffer->span_count);
  const uint32_t stop = part.offset + string.size();
  auto span = std::ranges::upper_bound(spans, part.offset, {}, &Span::end);
  for (uint32_t at = part.offset; at < stop; ++span) {
    const uint32_t size = std::min(span->end, stop) - at;
    const bool is_copy = span->form == Form::kVerbatim && !span->source.empty();
    visit(text.substr(at - part.offset, size), span->origin, span->form,
          is_copy ? span->source.substr(at - span->begin, size) : span->source);
    at += size;
  }
}

class TextBuilder {
 public:
  explicit TextBuilder(Heap& heap, size_t bytes = 64, size_t spans = 6);

  // Adds a string with its origins.
  void append(Value string) {
    if (string.is_built()) return append_built(string);
    const std::string_view text = string.text();
    write(text);
    end_span(string.origin(), Form::kVerbatim, text);
  }
  // Adds text of the template.
  void append(std::string_view text) {
    write(text);
    end_span(kFromTemplate, Form::kVerbatim);
  }

  // Adds bytes that get their origin from the next call of end_span.
  void write(std::string_view bytes) {
    if (bytes.empty()) return;
    if (bytes.size() > buffer_->capacity - buffer_->size) grow(bytes.size());
    char* to = buffer_->data + buffer_->size;
    buffer_->size += bytes.size();
    copy_bytes(to, bytes.data(), bytes.size());
  }
  void write(char byte) { write(std::string_view(&byte, 1)); }

  void end_span(Origin origin, Form form, std::string_view source = {}) {
    TextBuffer& buffer = *buffer_;
    if (origin == kFromTemplate) {
      form = Form::kVerbatim;
      source = {};
    }
    uint32_t begin = 0;
    if (buffer.span_count > 0) {
      Span& last = buffer.spans[buffer.span_count - 1];
      begin = last.end;
      if (last.origin == origin && last.form == form && last.source.empty() && source.empty()) {
        last.end = buffer.size;
        return;
      }
    }
    if (begin == buffer.size) return;
    if (buffer.span_count == buffer.span_capacity) grow_spans();
    std::construct_at(buffer.spans + buffer.span_count++, Span{begin, buffer.size, origin, form, source});
  }

  uint32_t size() const { return buffer_->size; }
  std::string_view text() const { return {buffer_->data, buffer_->size}; }
  std::span<const Span> spans() const { return {buffer_->spans, buffer_->span_count}; }
  Value finish() const { return part(0); }

  // Joins two strings into a plain one. If the left one ends its buffer, the right one is added in place, so
  // a template that collects its output in a variable takes linear time.
  friend Value concatenate(Heap& heap, Value left, Value right);

 private:
  TextBuilder(Heap& heap, TextBuffer* buffer) : heap_(&heap), buffer_(buffer) {}

  // Most pieces are a few bytes long, and copying them here is quicker than calling memcpy.
  static void copy_bytes(char* to, const char* from, size_t size) {
    const auto copy_ends = [&](size_t bytes) {
      std::memcpy(to, from, bytes);
      std::memcpy(to + size - bytes, from + size - bytes, bytes);
    };
    if (size > 16) {
      std::memcpy(to, from, size);
    } else if (size >= 8) {
      copy_ends(8);
    } else if (size >= 4) {
      copy_ends(4);
    } else if (size >= 2) {
      copy_ends(2);
    } else {
      *to = *from;
    }
  }

  void append_built(Value string);
  void grow(size_t more);
  void grow_spans();
  Value part(uint32_t offset) const;

  Heap* heap_;
  TextBuffer* buffer_;
};

Value concatenate(Heap& heap, Value left, Value right);

// Returns `size` bytes of a string from the byte `offset`, with their origins and without copying them.
Value substring(Heap& heap, Value string, size_t offset, size_t size);

}  // namespace dcp::jinja
