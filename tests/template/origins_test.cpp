// What the engine says about its output and about a template. tests/peers compares the text with Jinja2's.

#include <gmock/gmock.h>

#include <format>
#include <string>
#include <vector>

#include "support/cpp/template_values.h"

namespace dcp::jinja {
namespace {

using ::testing::ElementsAre;

const char* const kChat = R"({"a": " One, two ", "b": "x<y\n", "n": 7, "empty": "", "d": {"k": "v", "l": [1]},
    "messages": [{"role": "user", "content": "Hi"}, {"role": "tool", "content": "."},
                 {"role": "assistant", "content": "<think>Hm</think>Yes"}]})";

// Shows each span that is not the template's as «path form source|text», leaving out what is usual.
std::string marked(std::string_view source) {
  static constexpr std::string_view kForms[] = {"", " changed", " json", " repr"};
  const JsonVariables input(kChat);
  Renderer renderer(Template::parse(source));
  const Rendering& rendering = renderer.render(input.variables());
  check_rendering(rendering);
  std::string shown;
  for (const Span& span : rendering.spans) {
    const std::string_view text = rendering.text.substr(span.begin, span.end - span.begin);
    const bool shows_source = span.form != Form::kVerbatim && !span.source.empty();
    shown += span.origin == kFromTemplate
                 ? std::string(text)
                 : std::format("«{}{}{}|{}»", input.path(span.origin), kForms[static_cast<size_t>(span.form)],
                               shows_source ? " of " + std::string(span.source) : "", text);
  }
  return shown;
}

TEST(TemplateOrigins, SurviveJoining) {
  EXPECT_EQ(marked("{{ '<' + a + '>' }}"), "<«a| One, two »>");
  EXPECT_EQ(marked("{% set s = '<' ~ n ~ b %}{{ s }}{{ s }}"), "<«n|7»«b|x<y\n»<«n|7»«b|x<y\n»");
  EXPECT_EQ(marked("{{ messages[:2] | map(attribute='role') | join('/') }}"),
            "«messages.0.role|user»/«messages.1.role|tool»");
  EXPECT_EQ(marked("{{ '[%s]' % d.k }}{{ '({})'.format(d.k) }}"), "[«d.k|v»](«d.k|v»)");
}

TEST(TemplateOrigins, SurviveCutting) {
  EXPECT_EQ(marked("{{ ('  ' + a + '!  ') | trim }}"), "«a|One, two »!");
  EXPECT_EQ(marked("{{ ('ab' + a + 'cd')[1:6] }}"), "b«a| One»");
  EXPECT_EQ(marked("{{ ('[' + a + ']').split(',')[1] }}"), "«a| two »]");
  EXPECT_EQ(marked("{{ a.replace(', ', d.k) }}"), "«a| One»«d.k|v»«a|two »");
}

TEST(TemplateOrigins, SurviveMacrosAndBlocks) {
  EXPECT_EQ(marked("{% macro m(x) %} <{{ x }}> {% endmacro %}{{ m(d.k) | trim }}"), "<«d.k|v»>");
  EXPECT_EQ(marked("{% set s %}({{ d.k }}){% endset %}{{ s[1:] }}"), "«d.k|v»)");
}

TEST(TemplateOrigins, SayHowTheTextWasRewritten) {
  EXPECT_EQ(marked("{{ ('t' + d.k) | upper }}"), "T«d.k changed of v|V»");
  EXPECT_EQ(marked("{{ ('<' | safe) + b }}"), "<«b changed of x<y\n|x&lt;y\n»");
  EXPECT_EQ(marked("{{ b | tojson }}{{ empty | tojson }}"), "«b json of x<y\n|\"x<y\\n\"»«empty json|\"\"»");
  EXPECT_EQ(marked("{{ {'t': d.l} | tojson }}"), "{\"t\": «d.l json|[»«d.l.0 json|1»«d.l json|]»}");
  EXPECT_EQ(
      marked("{{ messages[0] | list }}"),
      "[«messages.0.role:key repr of role|'role'», «messages.0.content:key repr of content|'content'»]");
}

TEST(TemplateOrigins, SourcesPointIntoTheCallersString) {
  const std::string content = "<think>Hm</think> Yes ";
  const Variable variable = {"c", Value::string(content, 1)};
  Renderer renderer(Template::parse("{{ ('>' + c).split('</think>')[-1] | trim }}"));
  const Rendering& rendering = renderer.render({&variable, 1});
  ASSERT_EQ(rendering.spans.size(), 1);
  EXPECT_EQ(rendering.spans[0].source.data(), content.data() + content.find("Yes"));
}

// Strings and lists grow in place, which must not show through another name for the same value.
TEST(TemplateOrigins, GrowingAValueLeavesItsOtherNamesAlone) {
  EXPECT_EQ(
      marked("{% set s = d.k + '1' %}{% set t = s + '2' %}{% set u = s + '3' %}{{ s }} {{ t }} {{ u }}"),
      "«d.k|v»1 «d.k|v»12 «d.k|v»13");
  EXPECT_EQ(
      marked("{% set s = [1] + [2] %}{% set t = s + [3] %}{% set u = s + [4] %}{{ s }}{{ t }}{{ u + u }}"),
      "[1, 2][1, 2, 3][1, 2, 4, 1, 2, 4]");
}

TEST(TemplateOrigins, TheCallersJsonIsNotChangedByRendering) {
  Heap heap;
  const Variable variable = {"j", to_json(heap, Value::string("a", 3))};
  Renderer renderer(Template::parse("{% set s = j + 'x' * 1000 %}{{ s[:4] }}"));
  for (int i = 0; i < 2; ++i) {
    const Rendering& rendering = renderer.render({&variable, 1});
    EXPECT_EQ(rendering.text, "\"a\"x");
    EXPECT_EQ(rendering.spans[0].origin, 3);
  }
}

TEST(TemplateRanges, ListGenerationBlocksAndPassesThatWrote) {
  const JsonVariables input(kChat);
  Renderer renderer(Template::parse(
      "{% macro twice() %}{% for i in range(2) %}{{ i }}{% endfor %}{% endmacro %}"
      "{% set unlisted = twice() %}"
      "{% for m in messages %}{% if m.role == 'user' %}{{ m.content }}{% elif m.role != 'tool' %}"
      "<{% generation %}{{ twice() }}{% endgeneration %}>{% endif %}{% endfor %}"));
  const Rendering& rendering = renderer.render(input.variables());
  EXPECT_EQ(rendering.text, "Hi<01>");
  ASSERT_EQ(rendering.generations.size(), 1);
  EXPECT_EQ(std::pair(rendering.generations[0].begin, rendering.generations[0].end), std::pair(3U, 5U));
  std::vector<std::string> passes;
  for (const Iteration& pass : rendering.iterations) {
    passes.push_back(std::format("{}-{} {} {}", pass.begin, pass.end, input.path(pass.origin), pass.depth));
  }
  EXPECT_THAT(passes,
              ElementsAre("0-2 messages.0 0", "2-6 messages.2 0", "3-4 template 1", "4-5 template 1"));
}

TEST(TemplateQuestions, SayWhatTheTemplateReads) {
  const Template parsed = Template::parse(
      "{# m.reasoning #}reasoning{% set own = 1 %}{% for m in messages %}{{ m.thinking }}{{ m['name'] }}{{ "
      "own }}"
      "{% if flag %}{% set tools = 1 %}{% endif %}{{ tools }}{% endfor %}");
  for (const char* name : {"messages", "flag", "tools"}) EXPECT_TRUE(parsed.reads_variable(name)) << name;
  for (const char* name : {"own", "m", "loop", "thinking"}) EXPECT_FALSE(parsed.reads_variable(name)) << name;
  EXPECT_TRUE(parsed.mentions("thinking") && parsed.mentions("name"));
  EXPECT_FALSE(parsed.mentions("reasoning") || parsed.has_generation_blocks() || parsed.reads_clock());
  EXPECT_TRUE(Template::parse("{{ strftime_now('%Y') }}").reads_clock());
  EXPECT_TRUE(Template::parse("{% generation %}{% endgeneration %}").has_generation_blocks());
}

TEST(TemplateValues, LargeDictsKeepOrderAndTheLastOfRepeatedKeys) {
  Heap heap;
  std::vector<Member> members;
  members.reserve(300);
  for (int i = 0; i < 300; ++i)
    members.push_back({Value::string(heap.copy(std::to_string(i % 100))), Value::integer(i)});
  const Variable variable = {"d", heap.dict(members)};
  Renderer renderer(
      Template::parse("{{ d | length }} {{ d | first }} {{ d['42'] }} {{ '100' in d }} {{ 42 in d }}"));
  EXPECT_EQ(renderer.render({&variable, 1}).text, "100 0 242 False False");
}

}  // namespace
}  // namespace dcp::jinja
