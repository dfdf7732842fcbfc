#include "tokenizer/steps/chain.h"

#include <algorithm>
#include <array>
#include <limits>

#include "dcp/error.h"
#include "tokenizer/cache/word_encoder.h"
#include "tokenizer/unicode/tables.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {
namespace {

// Owns the string in which a step rewrites a piece.
class BufferedNext : public Next {
 public:
  std::string& rewrite() override {
    rewritten_.clear();
    return rewritten_;
  }
  void pass_rewritten(Piece::Origin origin) override {
    const std::size_t size = rewritten_.size();
    pass({{rewritten_.append(kTextPadding, '\0').data(), size}, origin});
  }
  // A rare long text should not keep its memory.
  void release() {
    if (rewritten_.capacity() > 4 << 20) std::string().swap(rewritten_);
  }

 protected:
  ~BufferedNext() = default;

 private:
  std::string rewritten_;
};

// Runs a chain's word steps on a word, and gives the resulting pieces to the model.
class WordStepSegmenter final : public Segmenter {
 public:
  WordStepSegmenter(const Steps& steps, std::unique_ptr<Segmenter> model)
      : steps_(steps), model_(std::move(model)) {
    links_.reserve(steps.size());
    for (std::size_t step = 0; step < steps.size(); ++step) links_.emplace_back(*this, step + 1);
  }

  void encode(std::string_view word, TokenBuffer& out) override {
    out_ = &out;
    feed(0, {word, Piece::kLater});
    if (word.size() <= kMaxBatchWordBytes) return;
    for (Link& link : links_) link.release();
  }

 private:
  class Link final : public BufferedNext {
   public:
    Link(WordStepSegmenter& segmenter, std::size_t target) : segmenter_(segmenter), target_(target) {}

    void pass(Piece piece) override { segmenter_.feed(target_, piece); }
    void pass_id(std::int32_t id) override { segmenter_.out_->push_back(id); }

   private:
    WordStepSegmenter& segmenter_;
    std::size_t target_;
  };

  void feed(std::size_t step, Piece piece) {
    if (piece.text.empty()) return;
    if (step < links_.size()) return steps_[step]->run(piece, links_[step]);
    model_->encode(piece.text, *out_);
  }

  const Steps& steps_;
  std::unique_ptr<Segmenter> model_;
  std::vector<Link> links_;  // What follows each step.
  TokenBuffer* out_ = nullptr;
};

std::unique_ptr<Segmenter> segmenter_for(const Chain& chain, const Model& model) {
  if (chain.word_steps.empty()) return model.make_segmenter();
  return std::make_unique<WordStepSegmenter>(chain.word_steps, model.make_segmenter());
}

class ChainEncoder final : public Encoder {
 public:
  ChainEncoder(const Chain& chain, const Model& model, std::shared_ptr<WordCache> cache)
      : chain_(chain),
        model_(model),
        words_can_fail_(model.can_fail() || std::ranges::any_of(chain.word_steps, &Step::can_fail)),
        words_(segmenter_for(chain, model), std::move(cache), model.vocabulary().id_limit()) {
    links_.reserve(chain.steps.size());
    for (std::size_t step = 0; step < chain.steps.size(); ++step) links_.emplace_back(*this, step + 1);
  }

  void encode(std::string_view text, TokenBuffer& out) override { run({text, Piece::kTextStart}, out); }
  void encode_after_cut(std::string_view text, TokenBuffer& out) override {
    run({text, Piece::kAfterCut}, out);
  }
  void encode_after_token(std::string_view text, TokenBuffer& out) override {
    run({text, Piece::kLater}, out);
  }
  void add_to_batch(std::string_view text, EncodedTexts& batch) override {
    // If a word can fail, it must do so during the call for its own text.
    if (words_can_fail_) return Encoder::add_to_batch(text, batch);
    if (batch.ends.empty()) words_.start(batch.ids);
    add({text, Piece::kTextStart});
    words_.end_text(batch.ends);
  }
  void finish_batch() override {
    if (!words_can_fail_) words_.flush();
  }
  void ignore_tokens(const std::vector<bool>& by_id) override { ignored_ = by_id; }
  std::uint64_t ignored_count() const override { return ignored_count_; }

 private:
  class Link final : public BufferedNext {
   public:
    Link(ChainEncoder& encoder, std::size_t target) : encoder_(encoder), target_(target) {}

    void pass(Piece piece) override { encoder_.feed(target_, piece); }
    void pass_id(std::int32_t id) override { encoder_.words_.add_id(id); }
    bool ignores(std::int32_t id) override {
      const bool is_ignored = id < std::ssize(encoder_.ignored_) && encoder_.ignored_[id];
      encoder_.ignored_count_ += is_ignored ? 1 : 0;
      return is_ignored;
    }

   private:
    ChainEncoder& encoder_;
    std::size_t target_;
  };

  void run(Piece piece, TokenBuffer& out) {
    words_.start(out);
    add(piece);
    words_.flush();
  }

  void add(Piece piece) {
    try {
      feed(0, piece);
    } catch (...) {
      words_.drop_open_text();
      throw;
    }
    for (Link& link : links_) link.release();
  }

  void feed(std::size_t step, Piece piece) {
    if (piece.text.empty()) return;
    if (step < links_.size()) return chain_.steps[step]->run(piece, links_[step]);
    std::string_view text = piece.text;
    if (text.size() > std::numeric_limits<std::int32_t>::max())
      throw Error("a text is past the limit of 2 GiB");
    do {
      const std::size_t count = chain_.pattern ? split_words(*chain_.pattern, text, &bounds_[1])
                                               : model_.split_at_cuts(text, &bounds_[1]);
      words_.add_words(text.data(), {bounds_.data(), count + 1});
      text.remove_prefix(bounds_[count]);
    } while (!text.empty());
  }

  const Chain& chain_;
  const Model& model_;
  const bool words_can_fail_;
  WordEncoder words_;
  std::vector<Link> links_;                             // What follows each step.
  std::array<std::uint32_t, 1 + kSplitRoom> bounds_{};  // The first word starts at 0.
  std::vector<bool> ignored_;
  std::uint64_t ignored_count_ = 0;
};

}  // namespace

std::unique_ptr<Encoder> Chain::make_encoder(const Model& model, std::shared_ptr<WordCache> cache) const {
  return std::make_unique<ChainEncoder>(*this, model, std::move(cache));
}

std::size_t Chain::next_cut(const Model& model, std::string_view text, std::size_t from) const {
  const std::uint8_t* traits = unicode::trait_table();
  for (std::size_t at = std::max<std::size_t>(from, 1); at < text.size(); ++at) {
    if (utf8::is_continuation(text[at])) continue;
    const utf8::Char after = utf8::decode(&text[at]);
    if (at + after.size == text.size()) break;
    CutContext cut{utf8::decode_before(&text[at]).code, after.code,
                   utf8::decode(&text[at + after.size]).code};
    if ((traits[cut.before] & (unicode::kLetter | unicode::kNumber)) == 0 ||
        !std::ranges::all_of(steps, [&](const auto& step) { return step->allows_cut(cut); })) {
      continue;
    }
    const bool starts_word = pattern ? starts_word_after_letter(*pattern, cut.after)
                                     : model.can_cut(text[at - 1], utf8::encode(cut.after)[0]);
    if (starts_word) return at;
  }
  return text.size();
}

}  // namespace dcp
