// A template is untrusted. Whatever it does ends in a result or in an error that names the line and the
// cause.

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "chat/template/template.h"

namespace dcp::jinja {
namespace {

using ::testing::HasSubstr;

constexpr Limits kSmall = {.max_steps = 300'000, .max_output_bytes = 1 << 20, .max_memory_bytes = 16 << 20};

std::string repeated(std::string_view text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

std::string parse_error(const std::string& source) {
  try {
    Template::parse(source);
  } catch (const TemplateError& error) {
    return error.what();
  }
  return "no error";
}

std::string render_error(const std::string& source) {
  Renderer renderer(Template::parse(source), kSmall);
  try {
    renderer.render({});
  } catch (const TemplateError& error) {
    return error.what();
  }
  return "no error";
}

// Wraps a value in itself many times, and then uses it.
std::string after_wrapping(const std::string& wrapped, int times, const std::string& use) {
  return "{% set ns = namespace(v=[1]) %}{% for i in range(" + std::to_string(times) +
         ") %}{% set ns.v = " + wrapped + " %}{% endfor %}{{ " + use + " }}";
}

TEST(TemplateRefusals, NameTheFeatureAndTheLineWhenParsing) {
  EXPECT_EQ(parse_error("\n{% include '/etc/passwd' %}"), "line 2: the tag 'include' is not supported");
  EXPECT_EQ(parse_error("{% if x %}\r\n\r\n{{ x | wordwrap }}{% endif %}"),
            "line 3: the filter 'wordwrap' is not supported");
  EXPECT_EQ(parse_error("{{ x | map('urlize') }}"), "line 1: the filter 'urlize' is not supported");
  EXPECT_EQ(parse_error("{#\n#}{{ x.encode() }}"), "line 2: the method 'encode' is not supported");
  EXPECT_EQ(parse_error("{{ '\n' ~ ''.__class__ }}"), "line 2: the attribute '__class__' is not supported");
  EXPECT_EQ(parse_error("{{ lipsum() }}"), "line 1: the name 'lipsum' is not supported");
  EXPECT_EQ(parse_error("{% for x in y %}\n{% endif %}"), "line 2: unexpected tag 'endif'");
  EXPECT_EQ(parse_error("{% if x %}"), "line 1: expected 'endif' but found the end of the template");
  EXPECT_EQ(parse_error("\xff"), "the template is not valid UTF-8");
}

TEST(TemplateRefusals, NameTheLineWhenRendering) {
  EXPECT_EQ(render_error("{% macro m() %}\n{{ x.y }}{% endmacro %}\n{{ m() }}"),
            "line 2: cannot read 'y' of 'x', which is undefined");
  EXPECT_EQ(render_error("\n\n{{ raise_exception('Roles must ' ~ 'alternate') }}"),
            "line 3: Roles must alternate");
  EXPECT_EQ(render_error("{{ [].append(1) }}"),
            "line 1: a chat template may not call 'append', which changes a list");
  EXPECT_EQ(render_error("{{ {}.items }}"), "line 1: printing a value of type method is not supported");
}

TEST(TemplateLimits, BoundTheParsersStack) {
  for (const std::string& source :
       {"{{ " + repeated("(", 5000) + repeated(")", 5000) + " }}",
        "{{ " + repeated("[", 5000) + repeated("]", 5000) + " }}", "{{ " + repeated("not ", 5000) + "x }}",
        "{{ " + repeated("-", 5000) + "x }}", "{{ x" + repeated(".y", 5000) + " }}",
        "{{ x" + repeated("|e", 5000) + " }}", "{{ x" + repeated("-x", 5000) + " }}",
        "{{ x" + repeated(" if x else x", 5000) + " }}", "{{ x" + repeated(" if x", 5000) + " }}",
        repeated("{% if x %}", 5000), std::string(2 << 20, 'x')}) {
    EXPECT_THAT(parse_error(source), HasSubstr("exceeds the limit")) << source.substr(0, 40);
  }
}

TEST(TemplateLimits, BoundTheRenderersStack) {
  for (const std::string& source :
       {std::string("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}"),
        std::string("{% macro m(x=m()) %}{% endmacro %}{{ m() }}"),
        "{% macro m() %}" + repeated("{% if 1 %}", 50) + "{{ m()" + repeated("|e", 100) + " }}" +
            repeated("{% endif %}", 50) + "{% endmacro %}{{ m() }}",
        std::string(
            "{% macro m() %}{% for x in [0, 1] if not x or m() %}{{ loop.last }}{% endfor %}{% endmacro %}"
            "{{ m() }}"),
        after_wrapping("[ns.v]", 5000, "ns.v"), after_wrapping("{'k': ns.v}", 5000, "ns.v | tojson"),
        after_wrapping("[ns.v]", 5000, "ns.v == ns.v"), after_wrapping("[ns.v]", 5000, "ns.v < ns.v"),
        after_wrapping("ns.v | select", 5000, "ns.v | list")}) {
    EXPECT_THAT(render_error(source), HasSubstr("recursion exceeds")) << source.substr(0, 120);
  }
}

TEST(TemplateLimits, BoundWorkMemoryAndOutput) {
  const std::string many = "{% set s = 'x' * 100000 %}{% for i in range(100000) %}";
  EXPECT_THAT(render_error(many + "{% for j in range(100000) %}{% endfor %}{% endfor %}"),
              HasSubstr("steps"));
  EXPECT_THAT(render_error("{% set s = 'x' * 100000 %}{% for i in range(100) %}{{ 'y' in s }}{% endfor %}"),
              HasSubstr("steps"));
  EXPECT_THAT(render_error(after_wrapping("[ns.v, ns.v]", 100, "ns.v == ns.v")), HasSubstr("steps"));
  EXPECT_THAT(render_error(many + "{{ s }}{% endfor %}"), HasSubstr("output exceeds"));
  EXPECT_THAT(render_error(many + "{% set t = 'y' + s %}{% endfor %}"), HasSubstr("memory exceeds"));
  EXPECT_THAT(render_error(after_wrapping("ns.v + ns.v", 100, "1")), HasSubstr("memory exceeds"));
  EXPECT_THAT(render_error("{{ 'x' * 9223372036854775807 }}"), HasSubstr("exceeds the limit"));
  EXPECT_THAT(render_error("{{ range(100001) }}"), HasSubstr("the range exceeds"));
}

TEST(TemplateLimits, ApplyToEachRenderingAfresh) {
  Renderer renderer(Template::parse("{% macro m(n) %}{{ m(n - 1) if n }}.{% endmacro %}{{ m(n) }}"), kSmall);
  const Variable deep = {"n", Value::integer(1000)};
  const Variable shallow = {"n", Value::integer(50)};
  for (int i = 0; i < 20; ++i) {
    EXPECT_THROW(renderer.render({&deep, 1}), TemplateError);
    EXPECT_EQ(renderer.render({&shallow, 1}).text.size(), 51);
  }
}

// Running every pass of these inner loops would take tens of millions of steps.
TEST(TemplateLimits, SearchesWithoutBreakTakeLinearTime) {
  Heap heap;
  const Member role = {Value::string("role"), Value::string("tool")};
  const Variable variable = {"all", heap.list(std::vector(3000, heap.dict({&role, 1})))};
  for (const std::string search :
       {"{% for m in all[loop.index:] %}{% if m.role == 'user' %}{% set ns.found = true %}",
        "{% for i in range(loop.index) %}{% if not ns.found %}{% set ns.found = all[i].role %}",
        "{% for m in all %}{% if ns.found %}{% elif m.role %}{% set ns.found = true %}"}) {
    Renderer renderer(Template::parse("{% for message in all %}{% set ns = namespace(found=false) %}" +
                                      search + "{% endif %}{% endfor %}.{% endfor %}"),
                      kSmall);
    EXPECT_EQ(renderer.render({&variable, 1}).text.size(), 3000) << search;
  }
}

// Copying the collected text or list, or the rest of the messages, on each pass would need gigabytes.
TEST(TemplateLimits, LongConversationsTakeLinearMemory) {
  Heap heap;
  const std::vector<Value> messages(5000, Value::string("A message of some length.", 1));
  const Variable variable = {"messages", heap.list(messages)};
  Renderer renderer(
      Template::parse("{% set ns = namespace(out='', seen=[]) %}{% for m in messages %}"
                      "{% set ns.out = ns.out + '<' + m ~ '>' %}{% set ns.seen = ns.seen + [m] %}"
                      "{% set next = messages[loop.index:] | select | first %}{% endfor %}{{ ns.out }}"),
      kSmall);
  EXPECT_EQ(renderer.render({&variable, 1}).text.size(), 5000 * 27);
}

}  // namespace
}  // namespace dcp::jinja
