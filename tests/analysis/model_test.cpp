#include "analysis/indices/isl_context.h"
#include "analysis/indices/polynomial.h"
#include "analysis/model/model_yaml.h"

#include <catch2/catch.hpp>

#include <random>

using namespace mekc;
using Catch::Matchers::Contains;

namespace {

Model example() {
  const Image image{"[n] -> { Partition[first_thread_x] -> a[s0] : first_thread_x <= s0 < n }",
                    "4 * n - 4",
                    {"4"},
                    {"1"},
                    "{  :  }"};
  const Access write{.id = 0,
                     .kind = mekong::AccessKind::write,
                     .width = 4,
                     .alignment = 4,
                     .where = {"it's: a \"file\".cu", 3, 5},
                     .bounds = {{{0}, {image}}}};
  Kernel kernel{.name = "scale<float, 2>",
                .symbol = "_Z5scale",
                .where = {"a.cu", 1, 17},
                .grid_helpers = {"_Z6helper"},
                .parameter_sizes = {8, 4},
                .launch_values = {{"n", "signed_argument", {"1", "0", "32"}}},
                .assumptions = {{{image}, -5, 1LL << 62}},
                .buffers = {{.name = "a", .writes = {write}}},
                .work = {.launch_values = {{"n", "signed_argument", {"1", "0", "32"}}},
                         .counts = {{.parameters = {"n"}, .chambers = {{"s0 >= 0", "s0"}}},
                                    {.inequalities = {{{"-1", "n"}, "n - 1"}}}},
                         .terms = {{12, {0, 1}}}}};
  kernel.reject({Reason::memory_fence, {"a.cu", 4, 1}, "detail"});
  return {"0123456789abcdef", {kernel}};
}

std::string complaint(const std::string& text) {
  llvm::Expected<Model> model = parse_model(text);
  return model ? "" : llvm::toString(model.takeError());
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  REQUIRE(text.find(from) != std::string::npos);
  return text.replace(text.find(from), from.size(), to);
}

/// Without the names and positions, which are only there for people.
std::string meaning(Model model) {
  for (Kernel& kernel : model.kernels) {
    kernel.name = {};
    kernel.where = {};
    if (kernel.rejection) kernel.rejection = {kernel.rejection->reason, {}, {}};
    for (Buffer& buffer : kernel.buffers) {
      buffer.name = {};
      for (Access& access : buffer.writes) access.where = {};
    }
  }
  return to_yaml(model);
}

} // namespace

TEST_CASE("a model survives being stored") {
  const std::string text = to_yaml(example());
  CHECK(to_yaml(llvm::cantFail(parse_model(text))) == text);

  std::string edited = "# A comment\r\n";
  for (const char c : text) edited += c == '\n' ? std::string("\r\n") : std::string(1, c);
  CHECK(to_yaml(llvm::cantFail(parse_model(edited))) == text);
}

TEST_CASE("a bad model is refused with the reason") {
  const std::string text = to_yaml(example());
  CHECK_THAT(complaint(""), Contains("empty"));
  CHECK_THAT(complaint("int main() {}"), Contains("damaged"));
  CHECK_THAT(complaint("version: 2\nnovelty: true\n"), Contains("format version 2"));
  CHECK_THAT(complaint(text.substr(0, text.find("checksum"))), Contains("cut short"));
  CHECK_THAT(complaint(replaced(text, "s0 < n", "s0 <= n")), Contains("checksum"));
  CHECK_THAT(complaint(replaced(text, "false", "true")), Contains("contradict"));
  CHECK_THAT(complaint(replaced(text, "width", "wide")), Contains("line ") && Contains("width"));
}

TEST_CASE("no damage to a stored model changes what it means") {
  const std::string text = to_yaml(example());
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): failures must repeat.
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string damaged = text;
    const std::size_t at = random() % text.size();
    switch (round % 4) {
    case 0:
      damaged.resize(at);
      break;
    case 1:
      damaged[at] = static_cast<char>(random());
      break;
    case 2:
      damaged.erase(at, random() % 40);
      break;
    default:
      damaged.insert(at, text.substr(random() % text.size(), random() % 40));
    }
    CAPTURE(damaged);
    llvm::Expected<Model> model = parse_model(damaged);
    if (model)
      REQUIRE(meaning(*model) == meaning(example()));
    else
      refused += static_cast<int>(!llvm::toString(model.takeError()).empty());
  }
  CHECK(refused > 2500);
}

TEST_CASE("polynomials divide exactly or not at all") {
  using analysis::Integer;
  using analysis::Polynomial;
  const Polynomial n = analysis::Symbol{0}, m = analysis::Symbol{1}, one = Integer(1);
  CHECK(bool((n * n - m * m).divided_by(n - m) == n + m));
  CHECK(!(n * m + one).divided_by(n));
  CHECK(bool((Polynomial(6) - n * Integer(4)).primitive() == n * Integer(2) - Integer(3)));
  CHECK(bool((n * Integer(0x100000001)).wrapped(32) == n));
}

TEST_CASE("isl simplifies a set whose context forces equalities") {
  const IslContext context(100'000);
  const isl::set set(context.get(), "[q, g, k, s, n] -> { : q <= 0 and k >= 2q - g and "
                                    "0 <= k <= 1 + 2q - g and s > 0 and 9n > g + k }");
  const isl::set given(context.get(), "[g] -> { : g >= 0 }");
  CHECK(set.gist(given).intersect(given).is_equal(set.intersect(given)));
}
