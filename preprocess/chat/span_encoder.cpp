#include "chat/span_encoder.h"

#include <algorithm>

#include "chat/whitespace.h"

namespace dcp {
namespace {

// About this much text before a seam is encoded twice.
constexpr std::size_t kSeamBytes = 64;
constexpr std::size_t kMaxKeptBytes = 4 << 20;

}  // namespace

SpanEncoder::SpanEncoder(const Tokenizer& tokenizer, const ControlTokens& controls, Encoder& encoder,
                         EncodedChats& out)
    : tokenizer_(tokenizer), controls_(controls), encoder_(encoder), out_(out) {
  encoder.ignore_tokens(controls.by_id());
}

void SpanEncoder::start() {
  if (stretch_.capacity() > kMaxKeptBytes) {
    std::string().swap(stretch_);
    alone_ = {};
  }
  stretch_.clear();
  seams_.clear();
  last_token_ = nullptr;
}

void SpanEncoder::add_markup(std::string_view text, bool supervised) {
  while (!text.empty()) {
    const ControlTokens::Match match = controls_.find(text);
    add_text(text.substr(0, match.at), supervised);
    if (match.token == nullptr) return;
    add_token(*match.token, supervised);
    text.remove_prefix(match.at + match.token->text.size());
  }
}

void SpanEncoder::add_text(std::string_view text, bool supervised) {
  if (stretch_.empty() && last_token_ != nullptr && last_token_->strip_right) text = trim_left(text);
  if (text.empty()) return;
  if (supervised != (seams_.size() % 2 == 1)) seams_.push_back(stretch_.size());
  stretch_ += text;
}

void SpanEncoder::add_token(const AddedToken& token, bool supervised) {
  if (token.strip_left) stretch_.resize(trim_right(stretch_).size());
  encode_stretch();
  out_.ids.push_back(token.id);
  out_.flags += static_cast<char>(supervised);
  last_token_ = &token;
}

void SpanEncoder::encode_stretch() {
  const std::size_t size = stretch_.size();
  const std::size_t first_id = out_.ids.size();
  const std::string_view text(stretch_.append(kTextPadding, '\0').data(), size);
  std::size_t passed = 0;  // Seams.
  const auto flag_up_to = [&](std::size_t id) {
    if (id > out_.flags.size()) out_.flags.resize(id, static_cast<char>(passed % 2));
  };
  // Cuts keep the work at a seam local, so that it does not grow with the turns before it.
  for (std::size_t begin = 0, end = 0; begin < size; begin = end) {
    const std::size_t seam = passed < seams_.size() ? std::min(seams_[passed], size) : size;
    end = seam;
    if (seam < size && seam - begin > 2 * kSeamBytes)
      end = tokenizer_.next_cut(text.substr(0, seam), seam - kSeamBytes);
    if (end == seam)
      end = passed + 1 < seams_.size() && seam < size ? tokenizer_.next_cut(text, seam + 1) : size;
    const std::size_t first = out_.ids.size();
    encode(begin, end, out_.ids);
    for (; passed < seams_.size() && seams_[passed] < end; ++passed) {
      flag_up_to(first + count_before_seam(begin, seams_[passed], first, passed % 2 == 1));
    }
    flag_up_to(out_.ids.size());
  }
  controls_.check_absent(out_.ids.ids().subspan(first_id));
  stretch_.clear();
  seams_.clear();
}

void SpanEncoder::encode(std::size_t begin, std::size_t end, TokenBuffer& ids) {
  const std::string_view text(stretch_.data() + begin, end - begin);
  if (begin != 0) return encoder_.encode_after_cut(text, ids);
  last_token_ != nullptr ? encoder_.encode_after_token(text, ids) : encoder_.encode(text, ids);
}

std::size_t SpanEncoder::count_before_seam(std::size_t begin, std::size_t seam, std::size_t first_id,
                                           bool ends_answer) {
  if (seam == begin) return 0;
  const std::uint64_t ignored = encoder_.ignored_count();
  alone_.truncate(0);
  encode(begin, seam, alone_);
  ignored_twice_ += encoder_.ignored_count() - ignored;
  const std::span<std::int32_t> alone = alone_.ids();
  const std::span<std::int32_t> whole = out_.ids.ids().subspan(first_id);
  const std::size_t same = std::ranges::mismatch(alone, whole).in1 - alone.begin();
  return ends_answer && same < std::min(alone.size(), whole.size()) ? same + 1 : same;
}

}  // namespace dcp
