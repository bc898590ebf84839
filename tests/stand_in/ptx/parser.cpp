#include "tests/stand_in/ptx/program.h"

#include <bit>
#include <cstring>
#include <set>
#include <stdexcept>

namespace stand_in::ptx {
namespace {

using Text = std::string_view;

/// Words keep their dots, so `ld.global.u32`, `%tid.x` and `.reg.b32` are one token each.
std::vector<Text> tokenise(Text text) {
  const auto in_word = [](char c) { return std::isalnum(c) || (c && std::strchr("_$%.", c)); };
  std::vector<Text> tokens;
  while (!text.empty()) {
    std::size_t length = 1;
    if (text.starts_with("//") || text.starts_with(".loc\t") || text.starts_with(".loc ") ||
        text.starts_with(".file")) {
      length = text.find('\n');
    } else if (text.starts_with("/*")) {
      length = std::min(text.find("*/"), text.size()) + 2;
    } else if (!std::isspace(text[0])) {
      if (text[0] == '"') length = std::min(text.find('"', 1), text.size()) + 1;
      while (in_word(text[0]) && length < text.size() &&
             (in_word(text[length]) || text.substr(length, 2) == "::") &&
             !(text[0] == '.' && text[length] == '.'))
        length += text[length] == ':' ? 2 : 1;
      tokens.push_back(text.substr(0, length));
    }
    text.remove_prefix(std::min(length, text.size()));
  }
  return tokens;
}

std::optional<Type> parse_type(Text name) {
  if (name == "pred") return Type{Type::predicate, 1};
  const unsigned count = name.ends_with("x2") ? 2 : 1;
  if (count == 2) name.remove_suffix(2);
  if (name == "bf16") return Type{Type::bfloat, 16, count};
  const std::size_t kind = Text("busf").find(name.substr(0, 1));
  for (const unsigned bits : {8, 16, 32, 64})
    if (!name.empty() && kind != Text::npos && name.substr(1) == std::to_string(bits))
      return Type{static_cast<Type::Kind>(kind), bits, count};
  return std::nullopt;
}

/// False if the interpreter does not know the suffix.
bool add_suffix(Instruction& instruction, Text suffix) {
#define STAND_IN_NAMED(name) {#name, Modifier::name},
  static const std::map<std::string, Modifier> modifiers{STAND_IN_MODIFIERS(STAND_IN_NAMED)};
  // One thread runs at a time, so scopes, orders and caches change nothing.
  static const std::set<Text> ignored{
      "v2",  "v4", "v8",  "nc",  "ca",   "cg",      "cs", "lu",      "cv",    "wb", "wt",
      "cta", "gl", "gpu", "sys", "weak", "acq_rel", "sc", "aligned", "noftz", "L1", "L2"};
  if (const std::optional<Type> type = parse_type(suffix)) {
    instruction.types.push_back(*type);
    return true;
  }
  const std::string name(suffix == "shared::cta" ? "shared" : suffix);
  for (const std::string& spelling : {name, name + "_"})
    if (const auto found = modifiers.find(spelling); found != modifiers.end()) {
      instruction.modifiers.set(static_cast<std::size_t>(found->second));
      return true;
    }
  return ignored.contains(suffix.substr(0, suffix.find("::")));
}

Action action_of(Text opcode) {
  using enum Action;
  static const std::map<Text, Action> actions{{"ld", load},
                                              {"ldu", load},
                                              {"st", store},
                                              {"atom", atomic},
                                              {"red", atomic},
                                              {"cvta", convert_address},
                                              {"isspacep", test_space},
                                              {"membar", nothing},
                                              {"fence", nothing},
                                              {"nanosleep", nothing},
                                              {"prefetch", nothing},
                                              {"bra", branch},
                                              {"call", call},
                                              {"ret", leave},
                                              {"exit", exit},
                                              {"trap", trap},
                                              {"bar", barrier},
                                              {"barrier", barrier},
                                              {"activemask", active_mask},
                                              {"shfl", shuffle},
                                              {"vote", vote},
                                              {"match", match},
                                              {"redux", reduce}};
  const auto found = actions.find(opcode);
  return found == actions.end() ? lacking : found->second;
}

std::optional<Operand> special_register(Text name) {
  using enum Special;
  static const std::map<Text, Special> registers{{"%tid", tid},
                                                 {"%ntid", ntid},
                                                 {"%ctaid", ctaid},
                                                 {"%nctaid", nctaid},
                                                 {"%laneid", laneid},
                                                 {"%warpid", warpid},
                                                 {"%lanemask_eq", lanemask_eq},
                                                 {"%lanemask_lt", lanemask_lt},
                                                 {"%lanemask_le", lanemask_le},
                                                 {"%lanemask_gt", lanemask_gt},
                                                 {"%lanemask_ge", lanemask_ge},
                                                 {"%dynamic_smem_size", dynamic_smem_size},
                                                 {"%envreg1", envreg1},
                                                 {"%envreg2", envreg2},
                                                 {"%clock", clock},
                                                 {"%clock64", clock},
                                                 {"%globaltimer", clock}};
  if (name == "WARP_SZ") return Operand{.offset = 32};
  const std::size_t dot = name.find('.');
  const auto found = registers.find(name.substr(0, dot));
  if (found == registers.end()) return std::nullopt;
  return Operand{Operand::special, static_cast<unsigned>(found->second) +
                                       (dot == Text::npos ? 0 : name.back() - 'x')};
}

/// Thrown inside an instruction that the interpreter lacks. Only executing it is an error.
struct Lacking {};

class Parser {
public:
  Parser(Text text, Program& program) : tokens_(tokenise(text)), program_(program) {}

  void parse_module() {
    while (at_ < tokens_.size()) {
      if (accept(".version") || accept(".address_size")) {
        next();
      } else if (accept(".target")) {
        do next();
        while (accept(","));
      } else if (accept(".section")) {
        skip_past("}");
      } else if (accept(".pragma")) {
        skip_past(";");
      } else {
        while (accept(".visible") || accept(".weak") || accept(".extern") || accept(".common")) {
        }
        peek() == ".entry" || peek() == ".func" ? parse_function() : parse_declarations();
      }
    }
  }

private:
  struct Name {
    Operand operand;
    std::uint32_t bytes = 0;
    bool is_static_shared = false;
  };
  struct Scope {
    std::map<std::string, Name, std::less<>> names;
    std::map<Text, std::size_t> labels;
    std::vector<std::pair<std::size_t, Text>> jumps; ///< Instructions, with the labels they await.
  };
  struct Declaration {
    Text space, name;
    Type type;
    std::uint32_t alignment = 1, bytes = 0;
  };

  Text peek(std::size_t ahead = 0) const {
    return at_ + ahead < tokens_.size() ? tokens_[at_ + ahead] : "";
  }
  Text next() {
    if (at_ == tokens_.size()) fail("the text ends early");
    return tokens_[at_++];
  }
  bool accept(Text token) { return peek() == token && (++at_, true); }
  void expect(Text token) {
    if (!accept(token)) fail("expected " + std::string(token));
  }
  void skip_past(Text token) {
    while (next() != token) {
    }
  }
  [[noreturn]] void fail(const std::string& cause) const {
    std::string place;
    for (std::size_t ahead = 0; ahead < 8; ++ahead) place += " " + std::string(peek(ahead));
    throw std::runtime_error("cannot parse PTX: " + cause + " before" + place);
  }

  bool at_number() const { return peek() == "-" || (!peek().empty() && std::isdigit(peek()[0])); }

  /// A floating-point literal is converted to `type`, if that is one of its kind.
  Bits number(Type type = {}) {
    const bool is_negative = accept("-");
    const std::string word(next());
    const char base = word.size() > 2 && word[0] == '0' ? std::tolower(word[1]) : 0;
    if (base != 'f' && base != 'd' && word.find('.') == Text::npos) {
      const Bits value = std::strtoull(word.c_str(), nullptr, 0);
      return is_negative ? -value : value;
    }
    const Bits bits = base == 'f' || base == 'd' ? std::strtoull(&word[2], nullptr, 16) : 0;
    if (base == 'f' && !is_negative && !(type.is_float() && type.bits == 64)) return bits;
    double value = base == 'f'   ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                   : base == 'd' ? std::bit_cast<double>(bits)
                                 : std::stod(word);
    if (is_negative) value = -value;
    return type.bits == 32 ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                           : std::bit_cast<Bits>(value);
  }

  const Name* find(Text name) const {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope)
      if (const auto found = scope->names.find(name); found != scope->names.end())
        return &found->second;
    return nullptr;
  }

  Declaration attributes() {
    Declaration declaration{.space = next()};
    std::uint32_t elements = 1;
    bool points = false;
    while (peek().starts_with('.')) {
      const Text word = next().substr(1);
      if (word == "align") {
        if (const Bits alignment = number(); !points) declaration.alignment = alignment;
      } else if (word == "attribute") {
        skip_past(")");
      } else if (const std::optional<Type> type = parse_type(word)) {
        declaration.type = *type;
      }
      points |= word == "ptr";
      if (word == "v2" || word == "v4") elements = word[1] - '0';
    }
    declaration.bytes = declaration.type.bytes() * elements;
    declaration.alignment = std::max(declaration.alignment, declaration.bytes);
    return declaration;
  }

  Declaration declarator(Declaration declaration) {
    declaration.name = next();
    while (accept("[")) {
      declaration.bytes *= peek() == "]" ? 0 : number();
      expect("]");
    }
    return declaration;
  }

  static Bits align(Bits offset, Bits alignment) {
    return (offset + alignment - 1) / alignment * alignment;
  }

  Slot declare_in_frame(const Declaration& declaration) {
    const std::uint32_t offset = align(function_->frame_bytes, declaration.alignment);
    function_->frame_bytes = offset + declaration.bytes;
    scopes_.back().names[std::string(declaration.name)] = {{Operand::frame_address, 0, offset},
                                                           declaration.bytes};
    return {offset, declaration.bytes};
  }

  void declare_registers(const std::string& name) {
    const auto declare = [&](const std::string& one) {
      scopes_.back().names[one] = {{Operand::reg, function_->register_count++}};
    };
    if (!accept("<")) return declare(name);
    for (Bits index = 0, count = number(); index < count; ++index)
      declare(name + std::to_string(index));
    expect(">");
  }

  void declare_shared(const Declaration& declaration) {
    Bits address = Program::dynamic_shared_address;
    if (declaration.bytes != 0) {
      address = align(program_.shared_bytes, declaration.alignment);
      program_.shared_bytes = address + declaration.bytes;
    }
    scopes_.back().names[std::string(declaration.name)] = {
        {.offset = address}, declaration.bytes, declaration.bytes != 0};
  }

  /// A number, an address, or one byte of an address, which is written `0xFF00(name)`.
  Bits initial_value(Type type) {
    if (at_number()) {
      const Bits value = number(type);
      if (!accept("(")) return value;
      const Bits address = initial_value(type);
      expect(")");
      return (address & value) >> std::countr_zero(value);
    }
    const bool is_generic = accept("generic") && accept("(");
    const Name* name = find(next());
    if (!name) fail("an initialiser names something unknown");
    if (is_generic) expect(")");
    return name->operand.offset + (accept("+") ? number() : 0);
  }

  void declare_global(const Declaration& declaration) {
    std::span<std::byte>& bytes = program_.variables[std::string(declaration.name)];
    if (!bytes.data() || bytes.size() < declaration.bytes) {
      std::vector<Line> lines(declaration.bytes / sizeof(Line) + 1);
      bytes = {reinterpret_cast<std::byte*>(lines.data()), declaration.bytes};
      program_.storage[bytes.data()] = std::move(lines);
    }
    scopes_.back().names[std::string(declaration.name)] = {
        {.offset = reinterpret_cast<Bits>(bytes.data())}};
    if (!accept("=")) return;
    for (std::size_t offset = 0; peek() != ";";) {
      if (accept("{") || accept("}") || accept(",")) continue;
      const Bits value = initial_value(declaration.type);
      if (offset >= bytes.size()) fail("an initialiser is too long");
      std::memcpy(&bytes[offset], &value, declaration.type.bytes());
      offset += declaration.type.bytes();
    }
  }

  void parse_declarations() {
    const Declaration common = attributes();
    do {
      const Declaration declaration = declarator(common);
      if (common.space == ".global" || common.space == ".const")
        declare_global(declaration);
      else if (common.space == ".shared")
        declare_shared(declaration);
      else if (function_ && common.space == ".reg")
        declare_registers(std::string(declaration.name));
      else if (function_ && (common.space == ".local" || common.space == ".param"))
        declare_in_frame(declaration);
      else
        fail("unknown directive " + std::string(common.space));
    } while (accept(","));
    expect(";");
  }

  std::vector<Slot> parameter_list() {
    std::vector<Slot> slots;
    if (!accept("(")) return slots;
    for (; !accept(")"); accept(",")) {
      if (peek() != ".param") fail("parameters in registers are not supported");
      slots.push_back(declare_in_frame(declarator(attributes())));
    }
    return slots;
  }

  void parse_function() {
    Function parsed{.is_kernel = next() == ".entry"};
    function_ = &parsed;
    scopes_.emplace_back();
    parsed.results = parameter_list();
    parsed.name = next();
    Function& function = program_.functions[parsed.name];
    scopes_.front().names[parsed.name] = {{.offset = reinterpret_cast<Bits>(&function)}};
    parsed.parameters = parameter_list();
    while (peek() != "{" && peek() != ";") {
      const Text directive = next();
      if (directive == ".pragma") skip_past(";");
      if (directive != ".maxntid") continue;
      parsed.max_threads = number();
      while (accept(",")) parsed.max_threads *= number();
    }
    if (!accept(";")) {
      parse_block();
      parsed.code.push_back({"ret", Action::leave});
    }
    if (!scopes_.back().jumps.empty()) fail("a label is missing");
    count_post_dominators(parsed.code);
    scopes_.pop_back();
    function_ = nullptr;
    if (function.code.empty()) function = std::move(parsed);
  }

  void parse_block() {
    expect("{");
    scopes_.emplace_back();
    while (!accept("}")) {
      if (peek() == "{") {
        parse_block();
      } else if (peek(1) == ":") {
        scopes_.back().labels[next()] = function_->code.size();
        next();
      } else if (accept(".pragma") || accept(".callprototype") || accept(".branchtargets")) {
        skip_past(";");
      } else if (peek().starts_with('.')) {
        parse_declarations();
      } else if (!accept(";")) {
        parse_instruction();
      }
    }
    const Scope scope = std::move(scopes_.back());
    scopes_.pop_back();
    for (const auto& [index, label] : scope.jumps) {
      if (scope.labels.contains(label))
        function_->code[index].inputs = {{.offset = scope.labels.at(label)}};
      else
        scopes_.back().jumps.emplace_back(index, label);
    }
  }

  /// With `sized`, the index of a parameter's address is its size.
  Operand simple_operand(Type type, bool sized = false) {
    if (at_number()) return {.offset = number(type)};
    if (accept("_")) return {Operand::reg};
    const bool is_negated = accept("!");
    const Text word = next();
    const Name* name = find(word);
    std::optional<Operand> operand = name ? name->operand : special_register(word);
    if (!operand) throw Lacking{};
    if (name && name->is_static_shared) function_->shared_variables[operand->offset] = name->bytes;
    if (name && sized) operand->index = name->bytes;
    operand->is_negated = is_negated;
    if (accept("+") || peek() == "-") operand->offset += number();
    return *operand;
  }

  void parse_operand(std::vector<Operand>& operands, Type type) {
    const bool is_enclosed = accept("{") || accept("[");
    do operands.push_back(simple_operand(type));
    while (accept(is_enclosed ? "," : "|"));
    if (is_enclosed && !accept("}") && !accept("]")) throw Lacking{};
  }

  /// The first input is the function, and the others are its arguments.
  void parse_call(Instruction& call) {
    const auto list = [&](std::vector<Operand>& operands) {
      if (!accept("(")) return;
      for (; !accept(")"); accept(",")) operands.push_back(simple_operand({}, true));
    };
    list(call.results);
    accept(",");
    call.inputs.push_back(simple_operand({}));
    accept(",");
    list(call.inputs);
    if (accept(",")) next();
  }

  void parse_operands(Instruction& instruction, Text opcode) {
    if (instruction.action == Action::call) return parse_call(instruction);
    if (instruction.action == Action::branch) {
      scopes_.back().jumps.emplace_back(function_->code.size() - 1, next());
      return;
    }
    const Type type = instruction.types.empty() ? Type{} : instruction.types.back();
    const bool has_result =
        peek() != "[" && opcode != "nanosleep" &&
        (instruction.action != Action::barrier || instruction.has(Modifier::red));
    if (has_result && peek() != ";") parse_operand(instruction.results, type);
    while (peek() != ";") {
      accept(",");
      parse_operand(instruction.inputs, type);
    }
    if (instruction.inputs.size() > Values{}.in.size() ||
        instruction.results.size() > Values{}.out.size())
      throw Lacking{};
  }

  void parse_instruction() {
    Instruction& instruction = function_->code.emplace_back();
    if (accept("@")) instruction.guard = simple_operand({});
    instruction.name = next();
    while (peek().starts_with('.')) instruction.name += next();
    const std::size_t start = at_;
    const Text name = instruction.name, opcode = name.substr(0, name.find('.'));
    try {
      for (Text rest = name.substr(opcode.size()); !rest.empty();) {
        const Text suffix = rest.substr(1, rest.find('.', 1) - 1);
        if (!add_suffix(instruction, suffix)) throw Lacking{};
        rest.remove_prefix(suffix.size() + 1);
      }
      instruction.action = action_of(opcode);
      parse_operands(instruction, opcode);
      if (instruction.action == Action::lacking && !instruction.types.empty()) {
        instruction.compute = find_float_operation(opcode, instruction);
        if (!instruction.compute) instruction.compute = find_integer_operation(opcode, instruction);
        if (instruction.compute) instruction.action = Action::compute;
      }
    } catch (Lacking) {
      instruction.action = Action::lacking;
      for (at_ = start; peek() != ";";) instruction.name += " " + std::string(next());
    }
    expect(";");
  }

  std::vector<Text> tokens_;
  std::size_t at_ = 0;
  Program& program_;
  Function* function_ = nullptr;
  std::vector<Scope> scopes_{1};
};

} // namespace

Program::Program(const std::string& text) { Parser(text, *this).parse_module(); }

} // namespace stand_in::ptx
