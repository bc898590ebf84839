#include "mekc/code/ptx_loops.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Support/Regex.h>

#include <vector>

namespace mekc {
namespace {

using Lines = llvm::MutableArrayRef<std::string>;

llvm::StringRef opposite(llvm::StringRef relation) {
  constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral> pairs[] = {
      {"eq", "ne"}, {"lt", "ge"}, {"gt", "le"}};
  for (const auto& [one, other] : pairs)
    if (relation == one || relation == other) return relation == one ? other : one;
  return "";
}

struct Predicate {
  unsigned mentions = 0;
  std::string* first_line = nullptr;
};

llvm::StringMap<Predicate> find_predicates(Lines function) {
  llvm::StringMap<Predicate> predicates;
  for (std::string& line : function)
    for (llvm::StringRef rest = line; !(rest = rest.substr(rest.find("%p"))).empty();) {
      const std::size_t length = 2 + rest.drop_front(2).take_while(llvm::isDigit).size();
      Predicate& predicate = predicates[rest.take_front(length)];
      if (predicate.mentions++ == 0) predicate.first_line = &line;
      rest = rest.drop_front(length);
    }
  return predicates;
}

void reverse_loop_tests(Lines function) {
  static const llvm::Regex leave("^\t@(%p[0-9]+) bra[ \t]+(\\$L__BB[0-9_]+);$");
  static const llvm::Regex compare(
      "^\tsetp\\.(eq|ne|lt|le|gt|ge)\\.[bsu](16|32|64)[ \t]+(%p[0-9]+),");
  const llvm::StringMap<Predicate> predicates = find_predicates(function);
  llvm::StringSet<> labels_above;
  for (std::size_t at = 1; at < function.size(); ++at) {
    llvm::StringRef line = function[at];
    if (line.starts_with("$L__BB")) labels_above.insert(line.split(':').first);
    if (!line.consume_front("\tbra.uni")) continue;
    const std::string start = line.trim(" \t;").str();
    llvm::SmallVector<llvm::StringRef> branch, test;
    if (!labels_above.contains(start) || !leave.match(function[at - 1], &branch)) continue;
    // Nothing but this branch may read the comparison.
    const std::string name = branch[1].str(), end = branch[2].str();
    const Predicate predicate = predicates.lookup(name);
    if (labels_above.contains(end) || predicate.mentions != 2 ||
        !compare.match(*predicate.first_line, &test) || test[3] != name)
      continue;
    predicate.first_line->replace(test[1].data() - predicate.first_line->data(), 2,
                                  opposite(test[1]));
    function[at - 1] = (llvm::Twine("\t@") + name + " bra \t" + start + ";").str();
    function[at] = "\tbra.uni \t" + end + ";";
  }
}

} // namespace

std::string with_conditional_back_edges(llvm::StringRef ptx) {
  std::vector<std::string> lines;
  for (const llvm::StringRef line : llvm::split(ptx, '\n')) lines.push_back(line.str());
  std::size_t begin = 0;
  for (std::size_t end = 0; end < lines.size(); ++end)
    if (llvm::StringRef(lines[end]).ends_with("// -- End function")) {
      reverse_loop_tests(Lines(lines).slice(begin, end - begin));
      begin = end;
    }
  return llvm::join(lines, "\n");
}

} // namespace mekc
