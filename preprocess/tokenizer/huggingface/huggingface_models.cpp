#include "tokenizer/huggingface/huggingface_models.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <format>

#include "tokenizer/models/unigram_model.h"
#include "tokenizer/models/wordpiece_model.h"

namespace dcp {
namespace {

double power_of_ten(int exponent) {
  constexpr int kMaxExact = 22;
  double power = 1;
  if (exponent <= kMaxExact) {
    for (; exponent > 0; --exponent) power *= 10;
  } else {
    const std::string text = std::format("1e{}", exponent);
    std::from_chars(text.data(), text.data() + text.size(), power);
  }
  return power;
}

// The reference does not read a number as the nearest double. It rounds the digits to a double, and then
// scales that by a power of ten. A quarter of XLM-R's scores come out one bit off, and that bit decides ties.
double score_as_the_reference_reads_it(std::string_view number) {
  const std::size_t digits_end = std::min(number.find_first_not_of("-.0123456789"), number.size());
  std::uint64_t digits = 0;
  std::int64_t exponent = 0;
  bool in_fraction = false;
  bool is_full = false;
  for (const char c : number.substr(0, digits_end)) {
    in_fraction |= c == '.';
    if (c == '.' || c == '-') continue;
    const auto digit = static_cast<std::uint64_t>(c - '0');
    is_full |= digits > (UINT64_MAX - digit) / 10;
    if (!is_full) digits = 10 * digits + digit;
    exponent += int{is_full} - int{in_fraction};
  }
  if (std::string_view rest = number.substr(digits_end); rest.starts_with('e') || rest.starts_with('E')) {
    rest.remove_prefix(rest.substr(1).starts_with('+') ? 2 : 1);
    int written = INT32_MAX;
    std::from_chars(rest.data(), rest.data() + rest.size(), written);
    exponent += written;
  }
  if (std::abs(exponent) > 308) throw Error("a score of the Unigram model has an exponent beyond 308");
  const double power = power_of_ten(static_cast<int>(std::abs(exponent)));
  const double size =
      exponent < 0 ? static_cast<double>(digits) / power : static_cast<double>(digits) * power;
  return number.starts_with('-') ? -size : size;
}

// Parses the file again, because only simdjson's On-Demand parser shows how a number is written.
void read_scored_tokens(const std::string& json_path, UnigramSpec& spec) {
  const TextFile file(json_path);
  const std::string_view text = file.text();
  simdjson::ondemand::parser parser;
  try {
    simdjson::ondemand::document document = parser.iterate(text, text.size() + simdjson::SIMDJSON_PADDING);
    for (simdjson::ondemand::array pair : document.at_pointer("/model/vocab").get_array()) {
      int count = 0;
      for (simdjson::ondemand::value item : pair) {
        if (++count == 1) {
          spec.vocabulary.append(item.get_string().value());
        } else if (item.type().value() == simdjson::ondemand::json_type::number) {
          spec.scores.push_back(score_as_the_reference_reads_it(item.raw_json_token()));
        }
      }
      if (count != 2 || std::ssize(spec.scores) != spec.vocabulary.count())
        throw simdjson::simdjson_error(simdjson::INCORRECT_TYPE);
    }
  } catch (const simdjson::simdjson_error&) {
    throw Error("the \"vocab\" of a Unigram model must list pairs of a token and its score");
  }
}

UnigramSpec read_unigram(Json model, const std::string& json_path) {
  UnigramSpec spec;
  spec.vocabulary = Vocabulary(field<simdjson::dom::array>(model, "vocab").size());
  read_scored_tokens(json_path, spec);
  if (const auto id = optional_field<std::int64_t>(model, "unk_id")) {
    if (*id < 0 || *id >= spec.vocabulary.count())
      throw Error(std::format("unk_id {} is outside the vocabulary", *id));
    spec.unknown_id = static_cast<std::int32_t>(*id);
  }
  spec.byte_fallback = flag_field(model, "byte_fallback");
  return spec;
}

WordPieceSpec read_wordpiece(Json model) {
  return {read_vocabulary(field(model, "vocab")), std::string(field<std::string_view>(model, "unk_token")),
          std::string(field<std::string_view>(model, "continuing_subword_prefix")),
          optional_field<std::uint64_t>(model, "max_input_chars_per_word").value_or(UINT64_MAX)};
}

}  // namespace

std::string_view model_type_of(Json model) {
  if (const std::string_view type = text_field(model, "type"); !type.empty()) return type;
  if (optional_field(model, "merges")) return "BPE";
  if (field(model, "vocab").is_array()) return "Unigram";
  return optional_field(model, "max_input_chars_per_word") ? "WordPiece" : "WordLevel";
}

Vocabulary read_vocabulary(Json tokens) {
  const auto object = as<simdjson::dom::object>(tokens, "vocab");
  Vocabulary vocabulary(object.size());
  auto ahead = object.begin();
  for (std::size_t i = 0; i < Vocabulary::kPrefetchAhead && ahead != object.end(); ++i) ++ahead;
  for (const auto [token, id] : object) {
    if (ahead != object.end()) vocabulary.prefetch((ahead++).key());
    vocabulary.add(token, as<std::int64_t>(id, token));
  }
  return vocabulary;
}

BpeSpec read_bpe_model(Json model) {
  if (optional_field<double>(model, "dropout").value_or(0) != 0) throw Error("BPE dropout is not supported");
  for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!text_field(model, affix).empty()) throw Error(std::format("BPE with {} is not supported", affix));
  }
  BpeSpec spec;
  spec.vocabulary = read_vocabulary(field(model, "vocab"));
  spec.byte_fallback = flag_field(model, "byte_fallback");
  spec.ignore_merges = flag_field(model, "ignore_merges");
  spec.fuse_unknown = flag_field(model, "fuse_unk");
  if (const std::string_view unknown = text_field(model, "unk_token"); !unknown.empty()) {
    spec.unknown_id = spec.vocabulary.find(unknown);
    spec.unknown_is_error = spec.unknown_id == kNoToken;
  }
  return spec;
}

std::unique_ptr<Model> read_other_model(Json model, const std::string& json_path) {
  const std::string_view type = model_type_of(model);
  if (type == "Unigram") return make_unigram_model(read_unigram(model, json_path));
  if (type == "WordPiece") return make_wordpiece_model(read_wordpiece(model));
  throw Error(
      std::format("the model {} is not supported. dcp encodes with BPE, Unigram and WordPiece", type));
}

}  // namespace dcp
