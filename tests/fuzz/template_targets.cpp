#include <memory>

#include "fuzz/targets.h"
#include "support/cpp/template_values.h"

namespace dcp::fuzz {
namespace {

// Parses the input as a chat template, and renders a conversation with it.
Target chat_template() {
  const auto chat = std::make_shared<jinja::JsonVariables>(std::string(R"({
    "messages": [
      {"role": "system", "content": " Be brief.\n"},
      {"role": "user", "content": [{"type": "text", "text": "Zürich, 東京 & \"😀\""}]},
      {"role": "assistant", "content": "<think>Hm</think>",
       "tool_calls": [{"function": {"name": "f", "arguments": {"b": [1, 2.5, null], "A": true}}}]}],
    "tools": [{"name": "f", "parameters": {"type": "object", "max": 18446744073709551615}}],
    "bos_token": "<s>"})"));
  return {{R"({{- bos_token }}{% set ns = namespace(out='', seen=[]) %}
{%- for m in messages[::-1] if m.role != 'tool' %}
  {%- if m.content is string %}{% set ns.out = ns.out + m.content.split('</think>')[-1].strip() ~ loop.revindex %}
  {%- elif loop.last %}{% break %}{% else %}{% set ns.seen = ns.seen + m['content'][0:1] %}{% endif %}
{%- else %}{{ raise_exception('no messages') }}{% endfor %}{{ ns.out[1:-1] }}{{ ns.seen }})",
           R"({% macro show(v, depth=0) -%}
  {% if v is mapping %}{% for k, x in v|dictsort %}{{ k|title }}: {{ show(x, depth=depth + 1) }}{% endfor %}
  {% elif v is iterable and v is not string %}{{ v|map('tojson', indent=2)|join(', ')|indent(4) }}
  {% else %}{{ '%-5s|%03d' % (v, depth) }}{{ '{0}{0}'.format(v)|safe + '<' }}{% endif %}
{%- endmacro %}{% generation %}{{ show(messages[2]) }}{% endgeneration %}{{ show(tools)|upper|truncate(20) }})",
           R"({# c #}{% raw %}{{ }}{% endraw -%} {% set s | trim %} {{ 'é\x41\u00e9' * 2 }} {% endset %}
{% filter replace('A', s, 1) %}{{ s.rsplit('A', 1) }}{{ s.find('A', -3) }}{{ range(9)[7:1:-2]|list }}{% endfilter %}
{% with r = messages|selectattr('role', 'in', ['user', 'system'])|map(attribute='role')|unique|sort %}{{ r }}
{% endwith %}{{ (7 // 2, 2 ** 10 % 0x0F, 1.5e0|round(1), '12'|int, {1: 2}.get(1), strftime_now('%Y') > '1') }})"},
          [chat](const std::string& input) {
            const jinja::Limits limits = {
                .max_steps = 200'000, .max_output_bytes = 1 << 18, .max_memory_bytes = 1 << 22};
            jinja::Renderer renderer(jinja::Template::parse(input), limits);
            jinja::check_rendering(renderer.render(chat->variables()));
          }};
}

}  // namespace

std::vector<NamedTarget> template_targets() { return {{"chat_template", chat_template}}; }

}  // namespace dcp::fuzz
