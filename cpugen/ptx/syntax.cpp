#include "cpugen/ptx/syntax.h"

#include "cpugen/device_ops.h"

namespace mekc::cpugen::ptx {
namespace {

class Parser {
public:
  explicit Parser(StringRef text) : rest_(text) {}

  std::vector<Statement> statements() {
    std::vector<Statement> parsed;
    while (skip_space(), !rest_.empty()) {
      if (accept(";")) continue;
      if (accept(".pragma")) {
        rest_ = rest_.split(';').second;
      } else {
        parsed.push_back(statement());
      }
    }
    return parsed;
  }

private:
  Statement statement() {
    if (accept("{")) return {Statement::Kind::open_scope};
    if (accept("}")) return {Statement::Kind::close_scope};
    if (accept(".reg")) return declaration();
    Statement parsed{Statement::Kind::instruction};
    if (accept("@")) parsed.guard = operand();
    parsed.name = word();
    if (accept(":")) return {Statement::Kind::label, parsed.name};
    if (accept(";")) return parsed;
    do parsed.operands.push_back(operand());
    while (accept(","));
    expect(";");
    return parsed;
  }

  Statement declaration() {
    expect(".");
    Statement parsed{Statement::Kind::declaration, word()};
    const auto declare = [&](const std::string& name) {
      parsed.operands.push_back({Operand::Kind::single, {name}});
    };
    do {
      const std::string name = word();
      if (!accept("<")) {
        declare(name);
        continue;
      }
      unsigned short count = 0;
      if (rest_.consumeInteger(10, count)) refuse();
      expect(">");
      for (unsigned index = 0; index < count; ++index) declare(name + std::to_string(index));
    } while (accept(","));
    expect(";");
    return parsed;
  }

  Operand operand() {
    if (accept("!")) return {Operand::Kind::negated, {term()}};
    if (accept("{")) return list(Operand::Kind::vector, ",", "}");
    if (accept("[")) return list(Operand::Kind::address, "+", "]");
    const std::string first = term();
    if (accept("|")) return {Operand::Kind::pair, {first, term()}};
    return {Operand::Kind::single, {first}};
  }

  Operand list(Operand::Kind kind, StringRef separator, StringRef end) {
    Operand parsed{kind};
    do parsed.terms.push_back(term());
    while (accept(separator));
    expect(end);
    return parsed;
  }

  std::string term() {
    if (accept("-")) return "-" + word();
    if (!accept("${")) return word();
    const auto [inside, after] = rest_.split('}');
    rest_ = after;
    return "$" + inside.split(':').first.str();
  }

  std::string word() {
    skip_space();
    std::size_t length = 0;
    while (length < rest_.size()) {
      const StringRef here = rest_.drop_front(length);
      if (here.starts_with("::")) {
        length += 2;
      } else if (here.starts_with("${:uid}")) {
        length += std::size("${:uid}") - 1;
      } else if (isAlnum(here[0]) || StringRef("_.$%").contains(here[0])) {
        ++length;
      } else {
        break;
      }
    }
    if (length == 0) refuse();
    const std::string found = rest_.take_front(length).str();
    rest_ = rest_.drop_front(length);
    return found;
  }

  void skip_space() {
    while (true) {
      rest_ = rest_.ltrim();
      if (!rest_.starts_with("//") && !rest_.starts_with("/*")) return;
      rest_ = rest_.split(rest_[1] == '/' ? "\n" : "*/").second;
    }
  }

  bool accept(StringRef token) {
    skip_space();
    return rest_.consume_front(token);
  }

  void expect(StringRef token) {
    if (!accept(token)) refuse();
  }

  [[noreturn]] void refuse() const {
    throw Unsupported{"the inline PTX at '" + rest_.split('\n').first.take_front(40).str() + "'"};
  }

  StringRef rest_;
};

} // namespace

std::vector<Statement> parse(StringRef text) { return Parser(text).statements(); }

} // namespace mekc::cpugen::ptx
