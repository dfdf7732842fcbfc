#include "chat/template/text.h"

#include "chat/template/error.h"

namespace dcp::jinja {

TextBuilder::TextBuilder(Heap& heap, size_t bytes, size_t spans) : heap_(&heap) {
  bytes = std::min(bytes, heap.max_text_bytes());
  buffer_ = heap.make(TextBuffer{.owner = &heap,
                                 .data = heap.allocate<char>(bytes),
                                 .spans = heap.allocate<Span>(spans),
                                 .capacity = static_cast<uint32_t>(bytes),
                                 .span_capacity = static_cast<uint32_t>(spans)});
}

void TextBuilder::append_built(Value string) {
  for_each_run(string, [this](std::string_view bytes, Origin origin, Form form, std::string_view source) {
    write(bytes);
    end_span(origin, form, source);
  });
}

void TextBuilder::grow(size_t more) {
  const size_t needed = buffer_->size + more;
  const size_t limit = heap_->max_text_bytes();
  if (needed > limit) throw_limit("the template's output", limit, "bytes");
  const size_t capacity = std::min(std::max(needed + needed / 8, size_t{2} * buffer_->capacity), limit);
  char* larger = heap_->allocate<char>(capacity);
  std::memcpy(larger, buffer_->data, buffer_->size);
  buffer_->data = larger;
  buffer_->capacity = capacity;
}

void TextBuilder::grow_spans() {
  const size_t capacity = std::min<size_t>(size_t{2} * buffer_->span_capacity + 8, UINT32_MAX);
  Span* larger = heap_->allocate<Span>(capacity);
  std::uninitialized_copy_n(buffer_->spans, buffer_->span_count, larger);
  buffer_->spans = larger;
  buffer_->span_capacity = capacity;
}

Value TextBuilder::part(uint32_t offset) const {
  const TextPart* part = heap_->make(TextPart{buffer_->data + offset, buffer_, offset});
  return Value::object(Kind::kString, part, buffer_->size - offset).as_built();
}

Value concatenate(Heap& heap, Value left, Value right) {
  if (right.size() == 0) return left.with_kind(Kind::kString);
  if (left.size() == 0) return right.with_kind(Kind::kString);
  if (left.is_built()) {
    const TextPart& part = *left.as<TextPart>();
    if (part.buffer->owner == &heap && part.offset + left.size() == part.buffer->size) {
      TextBuilder builder(heap, part.buffer);
      builder.append(right);
      return builder.part(part.offset);
    }
  }
  TextBuilder builder(heap, size_t{left.size()} + right.size() + 48);
  builder.append(left);
  builder.append(right);
  return builder.finish();
}

Value substring(Heap& heap, Value string, size_t offset, size_t size) {
  if (!string.is_built())
    return Value::object(string.kind(), string.as<char>() + offset, size, string.origin());
  if (size == string.size()) return string;
  const TextPart& whole = *string.as<TextPart>();
  const TextPart part{whole.data + offset, whole.buffer, static_cast<uint32_t>(whole.offset + offset)};
  return Value::object(string.kind(), heap.make(part), size).as_built();
}

}  // namespace dcp::jinja
