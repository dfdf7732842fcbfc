#include "tokenizer/steps/char_normalizers.h"

#include "dcp/tokenizer.h"
#include "tokenizer/steps/char_map.h"
#include "tokenizer/unicode/normalizer.h"
#include "tokenizer/unicode/tables.h"
#include "tokenizer/unicode/utf8.h"

namespace dcp {
namespace {

bool leaves_alone(const CharMap& map, const CutContext& cut) {
  return !map.changes(cut.before) && !map.changes(cut.after) && !map.changes(cut.second_after);
}

class MapChars final : public Step {
 public:
  explicit MapChars(CharMap map) : map_(std::move(map)) {}

  void run(Piece piece, Next& next) const override {
    map_.append_mapped(piece.text, next.rewrite());
    next.pass_rewritten(piece.origin);
  }
  bool allows_cut(CutContext& cut) const override { return leaves_alone(map_, cut); }

 private:
  CharMap map_;
};

void map_set_to(std::string_view set_name, std::string_view replacement, CharMap& map) {
  unicode::for_each_in_set(set_name, [&](char32_t code) { map.set(code, replacement); });
}

void map_to_lowercase(CharMap& map) {
  for (const unicode::Decomposition& entry : unicode::lowercase_mappings()) {
    std::string lower;
    for (const char32_t code : std::u32string_view(entry.parts)) utf8::append(lower, code);
    map.set(entry.code, lower);
  }
}

// The reference cleans the text, applies NFD if it strips accents, and then removes accents and case. One
// table does all of that, except that NFD also reorders marks. Nearly all marks are removed, so that rarely
// shows.
class BertNormalizer final : public Step {
 public:
  explicit BertNormalizer(const BertNormalizerOptions& options) : decomposes_(options.strip_accents) {
    if (options.clean_text) {
      map_set_to("BertRemoved", "", cleaning_);
      map_set_to("BertSpace", " ", cleaning_);
    }
    if (options.isolate_ideographs) {
      unicode::for_each_in_set("BertIdeograph",
                               [&](char32_t code) { cleaning_.set(code, " " + utf8::encode(code) + " "); });
    }
    if (options.lowercase) map_to_lowercase(folding_);
    if (options.strip_accents) map_set_to("BertAccent", "", folding_);
    all_stages_ = cleaning_;
    for (char32_t code = 0; code < unicode::kCodeCount; ++code) {
      if (!folding_.changes(code) && (!decomposes_ || nfd_.is_inert(code))) continue;
      std::string result;
      run_each_stage(utf8::encode(code), result);
      bool keeps_mark = false;
      utf8::for_each(result, [&](char32_t part, std::string_view) { keeps_mark |= !nfd_.is_inert(part); });
      all_stages_.set(code, decomposes_ && keeps_mark ? kKeptMark : result);
    }
  }

  void run(Piece piece, Next& next) const override {
    std::string& out = next.rewrite();
    all_stages_.append_mapped(piece.text, out);
    if (out.contains(kKeptMark)) {
      out.clear();
      run_each_stage(std::string(piece.text), out);
    }
    next.pass_rewritten(piece.origin);
  }
  bool allows_cut(CutContext& cut) const override { return leaves_alone(all_stages_, cut); }

 private:
  // No UTF-8 text has this byte, so it can show that the table alone may not be enough.
  static constexpr std::string_view kKeptMark = "\xFF";

  static std::string_view padded(std::string& text) {
    const std::size_t size = text.size();
    return {text.append(kTextPadding, '\0').data(), size};
  }

  void run_each_stage(std::string text, std::string& out) const {
    std::string cleaned;
    cleaning_.append_mapped(padded(text), cleaned);
    const std::string_view clean = padded(cleaned);
    folding_.append_mapped(decomposes_ && nfd_.normalize(clean, text) ? padded(text) : clean, out);
  }

  bool decomposes_;
  CharMap cleaning_;
  unicode::Normalizer nfd_{{.composed = false, .compatible = false}};
  CharMap folding_;
  CharMap all_stages_;
};

}  // namespace

std::unique_ptr<Step> lowercase_normalizer() {
  CharMap map;
  map_to_lowercase(map);
  return std::make_unique<MapChars>(std::move(map));
}

std::unique_ptr<Step> strip_accents_normalizer() {
  CharMap map;
  map_set_to("RustMark", "", map);
  return std::make_unique<MapChars>(std::move(map));
}

std::unique_ptr<Step> nmt_normalizer() {
  CharMap map;
  map_set_to("NmtRemoved", "", map);
  map_set_to("NmtSpace", " ", map);
  return std::make_unique<MapChars>(std::move(map));
}

std::unique_ptr<Step> bert_normalizer(const BertNormalizerOptions& options) {
  return std::make_unique<BertNormalizer>(options);
}

}  // namespace dcp
