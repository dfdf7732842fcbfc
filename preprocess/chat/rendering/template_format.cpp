#include "chat/rendering/template_format.h"

#include <chrono>
#include <format>
#include <map>
#include <set>
#include <tuple>

#include "chat/rendering/template_probe.h"
#include "input/record.h"

namespace dcp {
namespace {

// The date is fixed for the whole job and is part of its identity, so that a resumed job cannot mix two
// dates.
std::tm find_today(const JsonNode* variables) {
  std::tm date{};
  const JsonNode* const given = variables != nullptr ? variables->find("today") : nullptr;
  if (given == nullptr) {
    const std::time_t now = std::time(nullptr);
    ::localtime_r(&now, &date);
    date.tm_hour = date.tm_min = date.tm_sec = 0;
    return date;
  }
  const std::string text(given->text);
  const char* const end = ::strptime(text.c_str(), "%Y-%m-%d", &date);
  if (end == nullptr || *end != '\0')
    throw UsageError("--chat-template-kwargs: \"today\" must be a date such as 2030-01-31");
  return date;
}

class TemplateFormat final : public ChatFormat {
 public:
  TemplateFormat(const ChatOptions& options, const Tokenizer& tokenizer, const DropPolicy& policy,
                 bool appends_eod)
      : templates_(load_templates(options.chat_template, tokenizer)),
        variables_text_(options.template_variables),
        job_(read_job_variables()),
        controls_(tokenizer, find_turn_tokens(tokenizer)),
        policy_(policy),
        eos_id_(tokenizer.info().eos_id),
        appends_eod_(appends_eod) {}

  const ControlTokens& controls() const override { return controls_; }
  bool writes_bos() const override { return false; }
  bool splits_at_system() const override { return false; }
  std::unique_ptr<ConversationWriter> make_writer() const override;

  std::string identity() const override {
    std::string text = std::format("template 1 {:?} {:?} {:?}", templates_.usual.source,
                                   templates_.tool_use ? templates_.tool_use->source : "", variables_text_);
    for (const auto& [name, token] : job_.special_tokens) text += std::format(" {}={:?}", name, token);
    if (reads_clock()) text += std::format(" {} {}", job_.today.tm_year, job_.today.tm_yday);
    return text;
  }

 private:
  class Writer;

  bool reads_clock() const {
    return templates_.usual.parsed.reads_clock() ||
           (templates_.tool_use && templates_.tool_use->parsed.reads_clock());
  }

  const ChatTemplate& template_for(bool has_tools) const {
    return has_tools && templates_.tool_use ? *templates_.tool_use : templates_.usual;
  }

  JobVariables read_job_variables() {
    const JsonNode* given = nullptr;
    if (!variables_text_.empty()) {
      given = variables_tree_.parse_text(variables_text_);
      if (given == nullptr || !given->is_object())
        throw UsageError(
            R"(--chat-template-kwargs must be a JSON object, such as {"enable_thinking": false})");
    }
    return {templates_.special_tokens, given, find_today(reads_clock() ? given : nullptr)};
  }

  // Some templates work only with tools or documents, so a template is refused only if it fails in every
  // setting.
  std::vector<std::string> find_turn_tokens(const Tokenizer& tokenizer) const {
    std::set<std::string> tokens;
    std::set<const ChatTemplate*> probed;
    std::string first_error;
    for (const RecordSetting setting :
         {RecordSetting{false, false}, {true, false}, {false, true}, {true, true}}) {
      const ChatTemplate& chat_template = template_for(setting.has_tools);
      if (probed.contains(&chat_template)) continue;
      try {
        ChatRenderer renderer(chat_template, job_);
        tokens.insert_range(TemplateProbe(renderer, setting).find_turn_tokens(tokenizer, job_));
        probed.insert(&chat_template);
      } catch (const BadRecord& fault) {
        if (first_error.empty()) first_error = fault.what();
      }
    }
    if (probed.empty()) throw UsageError(first_error);
    return {tokens.begin(), tokens.end()};
  }

  const ModelTemplates templates_;
  const std::string variables_text_;
  SpareMemory spare_;
  JsonTree variables_tree_{spare_};
  const JobVariables job_;
  const ControlTokens controls_;
  const DropPolicy policy_;
  const std::optional<std::int32_t> eos_id_;
  const bool appends_eod_;
};

class TemplateFormat::Writer final : public ConversationWriter {
 public:
  explicit Writer(const TemplateFormat& format)
      : format_(format),
        renderers_{{{format.template_for(false), format.job_}, {format.template_for(true), format.job_}}} {}

  void write(const ChatRecord& record, Conversation conversation, SpanEncoder& out,
             NamedCounts& counts) override {
    const auto has_tools = [](const JsonNode* variables) {
      const JsonNode* const tools = variables != nullptr ? variables->find("tools") : nullptr;
      return tools != nullptr && !tools->is_blank();
    };
    const RecordSetting setting{
        record.tools != nullptr || has_tools(record.variables) || has_tools(format_.job_.given),
        record.documents != nullptr, record.variables};
    ChatRenderer& renderer = renderers_[setting.has_tools ? 1 : 0];
    const TemplateProfile& profile = profile_for(setting, renderer.describe_variables(record), renderer);
    const RenderedChat chat = renderer.render(record, conversation, profile.form, format_.policy_, counts);
    find_turns(chat, turns_);
    find_control_tokens(chat, format_.controls_, tokens_);
    find_answers(chat, turns_, tokens_, profile.markers, answers_);
    for (const Answer& answer : answers_) {
      const bool gets_eod = format_.appends_eod_ && answer.end == chat.output.text.size();
      if (answer.lacks_stop_token && !gets_eod) ++counts[kAnswersWithoutStopToken];
    }
    encode(chat.output.text, out);
  }

 private:
  const TemplateProfile& profile_for(const RecordSetting& setting, std::string variables,
                                     ChatRenderer& renderer) {
    constexpr std::size_t kMaxProfiles = 256;
    auto key = std::tuple(setting.has_tools, setting.has_documents, std::move(variables));
    if (const auto found = profiles_.find(key); found != profiles_.end()) return found->second;
    if (profiles_.size() == kMaxProfiles) profiles_.clear();
    TemplateProfile profile =
        TemplateProbe(renderer, setting).find_profile(format_.controls_, format_.eos_id_);
    return profiles_.emplace(std::move(key), std::move(profile)).first->second;
  }

  // A control token is never split. It is supervised if any of its bytes is.
  void encode(std::string_view text, SpanEncoder& out) const {
    auto answer = answers_.begin();
    std::size_t done = 0;
    const auto skip_finished_answers = [&] {
      while (answer != answers_.end() && answer->end <= done) ++answer;
    };
    const auto add_text_until = [&](std::size_t end) {
      while (skip_finished_answers(), done < end) {
        const bool is_inside = answer != answers_.end() && answer->begin <= done;
        const std::size_t stop =
            answer == answers_.end() ? end : std::min(end, is_inside ? answer->end : answer->begin);
        out.add_text(text.substr(done, stop - done), is_inside);
        done = stop;
      }
    };
    for (const PlacedToken& token : tokens_) {
      add_text_until(token.begin);
      out.add_token(*token.token, answer != answers_.end() && answer->begin < token.end);
      done = token.end;
    }
    add_text_until(text.size());
  }

  const TemplateFormat& format_;
  std::array<ChatRenderer, 2> renderers_;  // The second one is for records with tools.
  std::map<std::tuple<bool, bool, std::string>, TemplateProfile> profiles_;
  std::vector<Turn> turns_;
  std::vector<PlacedToken> tokens_;
  std::vector<Answer> answers_;
};

std::unique_ptr<ConversationWriter> TemplateFormat::make_writer() const {
  return std::make_unique<Writer>(*this);
}

}  // namespace

std::unique_ptr<ChatFormat> make_template_format(const ChatOptions& options, const Tokenizer& tokenizer,
                                                 const DropPolicy& policy, bool appends_eod) {
  return std::make_unique<TemplateFormat>(options, tokenizer, policy, appends_eod);
}

}  // namespace dcp
