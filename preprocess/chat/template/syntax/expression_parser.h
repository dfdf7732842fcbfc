// Parses Jinja's expressions. It also holds the place in the tokens, which the parser of statements shares.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "chat/template/syntax/lexer.h"
#include "chat/template/syntax/tree.h"

namespace dcp::jinja {

class ExpressionParser {
 public:
  ExpressionParser(std::string_view source, Program& program)
      : program_(program), tokens_(tokenize(source, program.heap)) {}

  const Token& token(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  const Token& advance() { return tokens_[at_ + 1 < tokens_.size() ? at_++ : at_]; }
  // Whether the token is this name or operator.
  bool sees(std::string_view text, size_t ahead = 0) const;
  bool accept(std::string_view text);
  void expect(std::string_view text);
  const Token& expect(Token::Type type, std::string_view description);
  [[noreturn]] void fail_expecting(std::string_view description) const;

  // Every rule that can call itself is bracketed by these two.
  void descend();
  void ascend() { --nesting_; }

  using Rule = Expression (ExpressionParser::*)();
  // Parses one item, or a tuple of items without parentheses.
  Expression parse_items(Rule rule, bool may_be_empty = false);
  Expression parse_expression();
  Expression parse_or();
  Expression parse_primary();
  // Parses a variable or `namespace.attribute`.
  Expression parse_set_target();
  // Parses a filter's name and arguments, after the bar.
  Expression parse_filter(Expression value);
  Expression constant(Value value) const;

 private:
  Expression node(Expression::Type type) const;
  Expression parse_chain(Expression::Type type, std::string_view separator, Rule rule);
  Expression parse_and();
  Expression parse_not();
  Expression parse_comparison();
  Expression parse_sum();
  Expression parse_concatenation();
  Expression parse_product();
  Expression parse_power();
  Expression parse_filtered();
  Expression parse_signed();
  Expression parse_postfix(Expression value);
  Expression parse_subscript(Expression object);
  Expression parse_call(Expression function);
  Expression parse_test(Expression value);
  Expression parse_list();
  Expression parse_dict();
  std::string_view parse_builtin_name(std::string_view description);
  void parse_arguments(Expression& call);
  Expression attribute(Expression object, std::string_view name);
  Expression arithmetic(Arithmetic operation, Expression left, Expression right) const;
  Expression folded(Expression sequence) const;
  std::string_view intern(std::string_view name) { return *program_.mentioned.insert(name).first; }

  Program& program_;
  std::vector<Token> tokens_;
  size_t at_ = 0;
  uint32_t nesting_ = 0;
};

}  // namespace dcp::jinja
