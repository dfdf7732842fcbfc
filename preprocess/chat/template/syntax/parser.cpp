#include "chat/template/syntax/parser.h"

#include <algorithm>
#include <format>
#include <initializer_list>
#include <utility>

#include "chat/template/error.h"
#include "chat/template/syntax/expression_parser.h"

namespace dcp::jinja {
namespace {

class StatementParser : ExpressionParser {
 public:
  using ExpressionParser::ExpressionParser;

  // Parses statements up to the first tag that has one of these names, and leaves that name as the next
  // token. Without names it parses up to the end of the template.
  Block parse_until(std::initializer_list<std::string_view> ends) {
    descend();
    Block block;
    while (token().type != Token::Type::kEnd) {
      const Token& first = advance();
      Statement statement = {.line = first.line};
      if (first.type == Token::Type::kText) {
        statement.expressions.push_back(constant(Value::string(first.text)));
      } else if (first.type == Token::Type::kPrintBegin) {
        statement.expressions.push_back(parse_items(&ExpressionParser::parse_expression));
        expect(Token::Type::kPrintEnd, "'}}'");
      } else if (std::ranges::any_of(ends, [this](std::string_view end) { return sees(end); })) {
        ascend();
        return block;
      } else {
        parse_tag(statement);
        expect(Token::Type::kBlockEnd, "'%}'");
      }
      block.statements.push_back(std::move(statement));
    }
    if (ends.size() > 0) fail_expecting(std::format("'{}'", *ends.begin()));
    return block;
  }

 private:
  // Parses the end of an opening tag and the block after it, and returns the name of the tag that ends it.
  std::string_view parse_block(Statement& statement, std::initializer_list<std::string_view> ends) {
    accept(":");
    expect(Token::Type::kBlockEnd, "'%}'");
    statement.blocks.push_back(parse_until(ends));
    return advance().text;
  }

  void parse_tag(Statement& statement) {
    static constexpr std::string_view kUnsupportedTags[] = {"autoescape", "block",  "call",    "extends",
                                                            "from",       "import", "include", "print"};
    const std::string_view tag = expect(Token::Type::kName, "the name of a tag").text;
    if (tag == "if") return parse_if(statement);
    if (tag == "for") return parse_for(statement);
    if (tag == "set") return parse_set(statement);
    if (tag == "macro") return parse_macro(statement);
    if (tag == "with") return parse_with(statement);
    if (tag == "filter") {
      statement.type = Statement::Type::kFilterBlock;
      statement.expressions.push_back(parse_filters(parse_filter({.type = Expression::Type::kCaptured})));
      parse_block(statement, {"endfilter"});
    } else if (tag == "generation") {
      statement.type = Statement::Type::kGeneration;
      parse_block(statement, {"endgeneration"});
    } else if (tag == "break" || tag == "continue") {
      statement.type = tag == "break" ? Statement::Type::kBreak : Statement::Type::kContinue;
    } else if (std::ranges::contains(kUnsupportedTags, tag)) {
      throw_unsupported(std::format("the tag '{}'", tag), statement.line);
    } else {
      throw_syntax(statement.line, std::format("unexpected tag '{}'", tag));
    }
  }

  void parse_if(Statement& statement) {
    statement.type = Statement::Type::kIf;
    std::string_view end = "elif";
    while (end == "elif") {
      statement.expressions.push_back(parse_items(&ExpressionParser::parse_or));
      end = parse_block(statement, {"endif", "elif", "else"});
    }
    if (end == "else") parse_block(statement, {"endif"});
  }

  void parse_for(Statement& statement) {
    statement.type = Statement::Type::kFor;
    const Expression target = parse_target(&ExpressionParser::parse_primary);
    statement.expressions.push_back(target);
    expect("in");
    statement.expressions.push_back(parse_items(&ExpressionParser::parse_or));
    if (accept("if")) {
      statement.expressions.push_back(target);
      statement.expressions.push_back(parse_expression());
    }
    if (sees("recursive")) throw_unsupported("a recursive loop", token().line);
    if (parse_block(statement, {"endfor", "else"}) == "else") parse_block(statement, {"endfor"});
    statement.blocks.resize(3);
  }

  void parse_set(Statement& statement) {
    statement.expressions.push_back(parse_target(&ExpressionParser::parse_set_target));
    if (accept("=")) {
      statement.type = Statement::Type::kSet;
      statement.expressions.push_back(parse_items(&ExpressionParser::parse_expression));
    } else {
      statement.type = Statement::Type::kSetBlock;
      statement.expressions.push_back(parse_filters({.type = Expression::Type::kCaptured}));
      parse_block(statement, {"endset"});
    }
  }

  void parse_with(Statement& statement) {
    statement.type = Statement::Type::kWith;
    while (token().type != Token::Type::kBlockEnd) {
      if (!statement.expressions.empty()) expect(",");
      statement.expressions.push_back(parse_target(&ExpressionParser::parse_primary));
      expect("=");
      statement.expressions.push_back(parse_expression());
    }
    parse_block(statement, {"endwith"});
  }

  void parse_macro(Statement& statement) {
    statement.type = Statement::Type::kMacro;
    statement.expressions.push_back(parse_name());
    std::vector<Expression> defaults;
    expect("(");
    while (!accept(")")) {
      if (statement.parameter_count++ > 0) expect(",");
      if (statement.parameter_count > kMaxParameters) {
        throw_limit("the macro", kMaxParameters, "parameters", statement.line);
      }
      Expression parameter = parse_name();
      if (std::ranges::contains(std::span(statement.expressions).subspan(1), parameter.name,
                                &Expression::name)) {
        throw_syntax(parameter.line, std::format("the parameter '{}' is repeated", parameter.name));
      }
      statement.expressions.push_back(std::move(parameter));
      if (accept("=")) {
        defaults.push_back(parse_expression());
      } else if (!defaults.empty()) {
        throw_syntax(token().line, "a parameter without a default follows one with a default");
      }
    }
    std::ranges::move(defaults, std::back_inserter(statement.expressions));
    parse_block(statement, {"endmacro"});
  }

  Expression parse_filters(Expression value) {
    while (accept("|")) value = parse_filter(std::move(value));
    return value;
  }

  Expression parse_name() {
    if (token().type != Token::Type::kName) fail_expecting("a name");
    Expression name = parse_primary();
    check_target(name, false);
    return name;
  }

  Expression parse_target(Rule rule) {
    Expression target = parse_items(rule);
    check_target(target, rule == &ExpressionParser::parse_set_target);
    return target;
  }

  static void check_target(const Expression& target, bool allows_attributes) {
    if (target.type == Expression::Type::kTuple) {
      for (const Expression& part : target.operands) check_target(part, allows_attributes);
    } else if (allows_attributes && target.type == Expression::Type::kAttribute) {
      if (target.operands[0].type != Expression::Type::kVariable) check_target(target, false);
    } else if (target.type != Expression::Type::kVariable) {
      throw_syntax(target.line, "only a variable or an attribute of a namespace can be assigned to");
    }
  }
};

}  // namespace

void parse_program(std::string_view source, Program& program) {
  program.root = StatementParser(source, program).parse_until({});
}

}  // namespace dcp::jinja
