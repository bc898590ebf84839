// PolyLib prints unasked, exits on errors and has no budget, so it runs in a process of its own.
#include "analysis/work/ehrhart.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Errno.h>
#include <llvm/Support/Error.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/raw_ostream.h>

#include <fcntl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <map>

extern "C" {
#include <polylib/polylib64.h>
}

namespace mekc::analysis {
namespace {

using Chambers = std::optional<std::vector<Chamber>>;

constexpr unsigned max_rays = 2000, max_chambers = 32;
constexpr suseconds_t max_microseconds = 300'000;

[[noreturn]] void give_up() { _exit(EXIT_FAILURE); }

std::string parameter_name(unsigned index) { return "s" + std::to_string(index); }

/// In Horner's form. Empty for zero.
std::string text_of(const evalue& value) {
  if (value.d != 0) {
    if (value.x.n == 0) return "";
    return std::to_string(value.x.n) + (value.d == 1 ? "" : ".0 / " + std::to_string(value.d));
  }
  const enode& node = *value.x.p;
  if (node.type != polynomial) give_up();
  const evalue* const coefficients = node.arr;
  std::string text;
  for (int degree = node.size - 1; degree >= 0; --degree) {
    const std::string factor = parameter_name(node.pos - 1), term = text_of(coefficients[degree]);
    if (!text.empty())
      text = text == "1" ? factor : llvm::formatv("{0} * ({1})", factor, text).str();
    if (!term.empty()) text += text.empty() ? term : " + " + term;
  }
  return text;
}

std::string condition_of(const Polyhedron& domain) {
  std::vector<std::string> conditions;
  for (unsigned index = 0; index < domain.NbConstraints; ++index) {
    const Value* const row = domain.Constraint[index];
    std::vector<std::string> terms;
    for (unsigned d = 0; d < domain.Dimension; ++d)
      if (const Value factor = row[d + 1])
        terms.push_back((factor == 1 ? "" : std::to_string(factor) + " * ") + parameter_name(d));
    const Value limit = -row[domain.Dimension + 1];
    if (!terms.empty() || limit > 0)
      conditions.push_back((terms.empty() ? "0" : llvm::join(terms, " + ")) +
                           (row[0] == 0 ? " == " : " >= ") + std::to_string(limit));
  }
  return conditions.empty() ? "true" : llvm::join(conditions, " && ");
}

/// Writes a line for each chamber.
void write_chambers(const ParametricPolytope& polytope, llvm::raw_ostream& out) {
  const unsigned columns = polytope.variables + polytope.parameters;
  Matrix* const matrix = Matrix_Alloc(polytope.rows.size(), columns + 2);
  for (const auto& [index, row] : llvm::enumerate(polytope.rows)) {
    matrix->p[index][0] = 1; // An inequality.
    llvm::copy(row, matrix->p[index] + 1);
    matrix->p[index][columns + 1] = 0;
  }
  for (const Enumeration* piece =
           Polyhedron_Enumerate(Constraints2Polyhedron(matrix, max_rays),
                                Universe_Polyhedron(polytope.parameters), max_rays, nullptr);
       piece; piece = piece->next)
    if (const std::string points = text_of(piece->EP); !points.empty())
      for (const Polyhedron* domain = piece->ValidityDomain; domain; domain = domain->next)
        out << condition_of(*domain) << ';' << points << '\n';
}

[[noreturn]] void run_child(const ParametricPolytope& polytope, int output) {
  const int nowhere = open("/dev/null", O_WRONLY);
  if (dup2(nowhere, STDOUT_FILENO) < 0 || dup2(nowhere, STDERR_FILENO) < 0) give_up();
  // None of the compiler's own handlers may run here.
  for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGPROF})
    std::signal(signal, [](int) { _exit(EXIT_FAILURE); });
  std::atexit(give_up);
  const itimerval limit{.it_value = {.tv_usec = max_microseconds}};
  setitimer(ITIMER_PROF, &limit, nullptr);

  llvm::raw_fd_ostream out(output, /*shouldClose=*/false, /*unbuffered=*/true);
  write_chambers(polytope, out);
  _exit(out.has_error() ? EXIT_FAILURE : EXIT_SUCCESS);
}

Chambers ask_polylib(const ParametricPolytope& polytope) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return std::nullopt;
  const pid_t child = fork();
  if (child == 0) run_child(polytope, ends[1]);
  close(ends[1]);
  llvm::SmallString<0> text;
  const bool is_complete = !llvm::errorToBool(llvm::sys::fs::readNativeFileToEOF(ends[0], text));
  close(ends[0]);
  int status = 0;
  if (child < 0 || llvm::sys::RetryAfterSignal(-1, waitpid, child, &status, 0) != child ||
      status != 0 || !is_complete || text.empty())
    return std::nullopt;

  std::vector<Chamber> chambers;
  for (const llvm::StringRef line : llvm::split(text.str().rtrim(), '\n'))
    chambers.push_back({line.split(';').first.str(), line.split(';').second.str()});
  return chambers.size() > max_chambers ? Chambers() : chambers;
}

} // namespace

Chambers ehrhart_polynomials(const ParametricPolytope& polytope) {
  static std::map<ParametricPolytope, Chambers> known;
  const auto [entry, is_new] = known.try_emplace(polytope);
  if (is_new) entry->second = ask_polylib(polytope);
  return entry->second;
}

} // namespace mekc::analysis
