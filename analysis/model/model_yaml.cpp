#include "analysis/model/model_yaml.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/YAMLTraits.h>
#include <llvm/Support/xxhash.h>

namespace {

struct StoredModel {
  unsigned version = 0;
  mekc::Model model;
  std::string checksum;
};

struct VersionOnly {
  unsigned version = 0;
};

struct InlineFormula {
  std::string text;
};

} // namespace

LLVM_YAML_IS_SEQUENCE_VECTOR(mekc::LaunchValue)
LLVM_YAML_IS_SEQUENCE_VECTOR(mekc::Image)
LLVM_YAML_IS_SEQUENCE_VECTOR(mekc::Assumption)
LLVM_YAML_IS_SEQUENCE_VECTOR(mekc::Bound)
LLVM_YAML_IS_SEQUENCE_VECTOR(mekc::Access)
LLVM_YAML_IS_SEQUENCE_VECTOR(mekc::Buffer)
LLVM_YAML_IS_SEQUENCE_VECTOR(mekc::CodeAddress)
LLVM_YAML_IS_SEQUENCE_VECTOR(mekc::Chamber)
LLVM_YAML_IS_SEQUENCE_VECTOR(mekc::Inequality)
LLVM_YAML_IS_SEQUENCE_VECTOR(mekc::PointCount)
LLVM_YAML_IS_SEQUENCE_VECTOR(mekc::WorkTerm)
LLVM_YAML_IS_SEQUENCE_VECTOR(mekc::Kernel)

LLVM_YAML_IS_FLOW_SEQUENCE_VECTOR(InlineFormula)

namespace llvm::yaml {

template <>
struct ScalarTraits<InlineFormula> {
  static void output(const InlineFormula& formula, void*, raw_ostream& out) { out << formula.text; }
  static StringRef input(StringRef text, void*, InlineFormula& formula) {
    formula.text = text.str();
    return {};
  }
  static QuotingType mustQuote(StringRef text) { return needsQuotes(text, false); }
};

namespace {

/// Lists of formulas read best on one line.
void map_formulas(IO& io, const char* key, std::vector<mekc::Formula>& formulas) {
  std::vector<InlineFormula> inlined;
  inlined.reserve(formulas.size());
  for (const mekc::Formula& formula : formulas) inlined.push_back({formula});
  io.mapOptional(key, inlined);
  formulas.clear();
  for (const InlineFormula& formula : inlined) formulas.push_back(formula.text);
}

} // namespace

template <>
struct ScalarEnumerationTraits<mekc::Reason> {
  static void enumeration(IO& io, mekc::Reason& value) {
    for (std::size_t index = 0; index < mekc::reasons.size(); ++index)
      io.enumCase(value, mekc::reasons[index].identifier, static_cast<mekc::Reason>(index));
  }
};

template <>
struct ScalarEnumerationTraits<mekong::AccessKind> {
  static void enumeration(IO& io, mekong::AccessKind& value) {
    using enum mekong::AccessKind;
    io.enumCase(value, "read", read);
    io.enumCase(value, "write", write);
    io.enumCase(value, "update", update);
    io.enumCase(value, "atomic_add", atomic_add);
    io.enumCase(value, "atomic_min", atomic_min);
    io.enumCase(value, "atomic_max", atomic_max);
    io.enumCase(value, "atomic_and", atomic_and);
    io.enumCase(value, "atomic_or", atomic_or);
    io.enumCase(value, "atomic_xor", atomic_xor);
  }
};

template <>
struct ScalarEnumerationTraits<mekong::TextureShape> {
  static void enumeration(IO& io, mekong::TextureShape& value) {
    io.enumCase(value, "none", mekong::TextureShape::none);
    io.enumCase(value, "line", mekong::TextureShape::line);
    io.enumCase(value, "plane", mekong::TextureShape::plane);
    io.enumCase(value, "volume", mekong::TextureShape::volume);
    io.enumCase(value, "layers", mekong::TextureShape::layers);
  }
};

template <>
struct ScalarEnumerationTraits<mekong::Pointee> {
  static void enumeration(IO& io, mekong::Pointee& value) {
    io.enumCase(value, "data", mekong::Pointee::data);
    io.enumCase(value, "code", mekong::Pointee::code);
    io.enumCase(value, "object", mekong::Pointee::object);
    io.enumCase(value, "heap", mekong::Pointee::heap);
    io.enumCase(value, "surface", mekong::Pointee::surface);
  }
};

template <>
struct ScalarEnumerationTraits<mekong::NumberKind> {
  static void enumeration(IO& io, mekong::NumberKind& value) {
    io.enumCase(value, "signed", mekong::NumberKind::signed_integer);
    io.enumCase(value, "unsigned", mekong::NumberKind::unsigned_integer);
    io.enumCase(value, "floating", mekong::NumberKind::floating);
    io.enumCase(value, "pointer", mekong::NumberKind::pointer);
  }
};

template <>
struct MappingTraits<mekc::SourcePosition> {
  static void mapping(IO& io, mekc::SourcePosition& position) {
    io.mapRequired("file", position.file);
    io.mapRequired("line", position.line);
    io.mapRequired("column", position.column);
  }
  static const bool flow = true;
};

template <>
struct MappingTraits<mekc::LaunchValue> {
  static void mapping(IO& io, mekc::LaunchValue& value) {
    io.mapRequired("name", value.name);
    io.mapRequired("is", value.operation);
    map_formulas(io, "of", value.operands);
  }
  static const bool flow = true;
};

template <>
struct MappingTraits<mekc::Image> {
  static void mapping(IO& io, mekc::Image& image) {
    io.mapRequired("map", image.map);
    io.mapRequired("offset", image.offset);
    map_formulas(io, "strides", image.strides);
    map_formulas(io, "steps", image.steps);
    io.mapOptional("must_write_if", image.must_write_if, std::string());
    map_formulas(io, "divisors", image.divisors);
    map_formulas(io, "quotient_strides", image.quotient_strides);
    io.mapOptional("origin", image.origin, std::string());
  }
};

template <>
struct MappingTraits<mekc::Assumption> {
  static void mapping(IO& io, mekc::Assumption& assumption) {
    io.mapRequired("lowest", assumption.lowest);
    io.mapRequired("highest", assumption.highest);
    io.mapOptional("values", assumption.values);
  }
};

template <>
struct MappingTraits<mekc::Bound> {
  static void mapping(IO& io, mekc::Bound& bound) {
    io.mapRequired("assumes", bound.assumes);
    io.mapOptional("images", bound.images);
  }
};

template <>
struct MappingTraits<mekc::Access> {
  static void mapping(IO& io, mekc::Access& access) {
    io.mapRequired("id", access.id);
    io.mapRequired("kind", access.kind);
    io.mapRequired("at", access.where);
    io.mapRequired("width", access.width);
    io.mapRequired("alignment", access.alignment);
    io.mapRequired("number", access.number);
    if (access.number == mekong::NumberKind::pointer)
      io.mapRequired("loaded_argument", access.loaded_buffer);
    io.mapOptional("is_per_block", access.is_per_block, false);
    io.mapOptional("keeps_denormals", access.keeps_denormals, false);
    io.mapRequired("bounds", access.bounds);
  }
};

template <>
struct MappingTraits<mekc::Buffer> {
  static void mapping(IO& io, mekc::Buffer& buffer) {
    io.mapRequired("name", buffer.name);
    io.mapOptional("symbol", buffer.symbol, std::string());
    io.mapOptional("is_loaded", buffer.is_loaded, false);
    io.mapOptional("texture", buffer.texture, mekong::TextureShape::none);
    io.mapOptional("points_to", buffer.pointee, mekong::Pointee::data);
    io.mapOptional("code_addresses", buffer.code_addresses, 0U);
    if (buffer.is_argument()) {
      io.mapRequired("parameter", buffer.parameter);
      io.mapOptional("field_offset", buffer.offset, 0U);
    }
    io.mapRequired("reads", buffer.reads);
    io.mapRequired("writes", buffer.writes);
  }
};

template <>
struct MappingTraits<mekc::CodeAddress> {
  static void mapping(IO& io, mekc::CodeAddress& address) {
    io.mapRequired("symbol", address.symbol);
    io.mapRequired("offset", address.offset);
    io.mapRequired("depth", address.depth);
  }
  static const bool flow = true;
};

template <>
struct MappingTraits<mekc::Chamber> {
  static void mapping(IO& io, mekc::Chamber& chamber) {
    io.mapRequired("where", chamber.where);
    io.mapRequired("points", chamber.points);
  }
  static const bool flow = true;
};

template <>
struct MappingTraits<mekc::Inequality> {
  static void mapping(IO& io, mekc::Inequality& inequality) {
    map_formulas(io, "coefficients", inequality.coefficients);
    io.mapRequired("constant", inequality.constant);
  }
  static const bool flow = true;
};

template <>
struct MappingTraits<mekc::PointCount> {
  static void mapping(IO& io, mekc::PointCount& count) {
    map_formulas(io, "parameters", count.parameters);
    io.mapOptional("chambers", count.chambers);
    io.mapOptional("inequalities", count.inequalities);
  }
};

template <>
struct MappingTraits<mekc::WorkTerm> {
  static void mapping(IO& io, mekc::WorkTerm& term) {
    io.mapRequired("operations", term.operations);
    io.mapRequired("counts", term.counts);
  }
  static const bool flow = true;
};

template <>
struct MappingTraits<mekc::Work> {
  static void mapping(IO& io, mekc::Work& work) {
    io.mapOptional("terms", work.terms);
    io.mapOptional("counts", work.counts);
    io.mapOptional("launch_values", work.launch_values);
  }
};

template <>
struct MappingTraits<mekc::Rejection> {
  static void mapping(IO& io, mekc::Rejection& rejection) {
    io.mapRequired("reason", rejection.reason);
    io.mapRequired("at", rejection.where);
    io.mapOptional("detail", rejection.detail, std::string());
    std::string message = mekc::describe(rejection);
    io.mapOptional("message", message);
  }
};

template <>
struct MappingTraits<mekc::Kernel> {
  static void mapping(IO& io, mekc::Kernel& kernel) {
    io.mapRequired("name", kernel.name);
    io.mapRequired("symbol", kernel.symbol);
    io.mapRequired("at", kernel.where);
    bool splittable = !kernel.rejection;
    io.mapRequired("splittable", splittable);
    io.mapOptional("why_not", kernel.rejection);
    if (splittable == kernel.rejection.has_value())
      io.setError("'splittable' and 'why_not' contradict each other");
    io.mapOptional("splits_over_peers", kernel.splits_over_peers, false);
    io.mapOptional("keeps_home_addresses", kernel.keeps_home_addresses, false);
    io.mapOptional("grid_helpers", kernel.grid_helpers);
    io.mapOptional("reads_grid_registers", kernel.reads_grid_registers, false);
    io.mapOptional("prints", kernel.prints, false);
    io.mapOptional("never_waits", kernel.never_waits, false);
    io.mapOptional("has_footprints_at_home", kernel.has_footprints_at_home, false);
    io.mapRequired("parameter_sizes", kernel.parameter_sizes);
    io.mapOptional("arguments", kernel.buffers);
    io.mapOptional("code_addresses", kernel.code_addresses);
    io.mapOptional("launch_values", kernel.launch_values);
    io.mapOptional("assumptions", kernel.assumptions);
    if (!io.outputting() || !kernel.work.terms.empty()) io.mapOptional("work", kernel.work);
  }
};

template <>
struct MappingTraits<StoredModel> {
  static void mapping(IO& io, StoredModel& stored) {
    io.mapRequired("version", stored.version);
    io.mapRequired("source_hash", stored.model.source_hash);
    io.mapRequired("kernels", stored.model.kernels);
    io.mapOptional("checksum", stored.checksum, std::string());
  }
};

template <>
struct MappingTraits<VersionOnly> {
  static void mapping(IO& io, VersionOnly& stored) { io.mapRequired("version", stored.version); }
};

} // namespace llvm::yaml

namespace mekc {
namespace {

std::string print(StoredModel stored) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::yaml::Output output(stream, nullptr, /*WrapColumn=*/0);
  output << stored;
  return text;
}

/// Covers what the model means and leaves out how it is worded, so that it outlives releases.
class Checksum {
public:
  explicit Checksum(const Model& model) { add_all(model.source_hash, model.kernels); }
  std::string text() const { return llvm::utohexstr(llvm::xxh3_64bits(bytes_), true, 16); }

private:
  template <class... Fields>
  void add_all(const Fields&... fields) {
    (add(fields), ...);
  }
  template <class Element>
  void add(const std::vector<Element>& elements) {
    add(elements.size());
    for (const Element& element : elements) add(element);
  }
  template <class Number>
    requires std::is_scalar_v<Number>
  void add(Number number) {
    bytes_ += std::to_string(static_cast<std::int64_t>(number)) + ",";
  }
  void add(const std::string& text) {
    add(text.size());
    bytes_ += text;
  }
  void add(const LaunchValue& v) { add_all(v.name, v.operation, v.operands); }
  void add(const Image& i) {
    add_all(i.map, i.offset, i.strides, i.steps, i.must_write_if);
    if (!i.divisors.empty()) add_all(i.divisors, i.quotient_strides, i.origin);
  }
  void add(const Assumption& a) { add_all(a.values, a.lowest, a.highest); }
  void add(const Bound& b) { add_all(b.assumes, b.images); }
  void add(const Access& a) {
    add_all(a.id, a.kind, a.width, a.alignment, a.number, a.bounds);
    if (a.number == mekong::NumberKind::pointer) add(a.loaded_buffer);
    if (a.keeps_denormals) add(std::string("keeps denormals"));
  }
  void add(const Buffer& b) {
    add_all(b.symbol, b.parameter, b.offset, b.reads, b.writes);
    if (b.pointee != mekong::Pointee::data) add_all(b.pointee, b.code_addresses);
  }
  void add(const CodeAddress& c) { add_all(c.symbol, c.offset, c.depth); }
  void add(const Chamber& c) { add_all(c.where, c.points); }
  void add(const Inequality& i) { add_all(i.coefficients, i.constant); }
  void add(const PointCount& c) { add_all(c.parameters, c.chambers, c.inequalities); }
  void add(const WorkTerm& t) { add_all(t.operations, t.counts); }
  void add(const Kernel& k) {
    add_all(k.symbol, k.placement(), k.grid_helpers, k.reads_grid_registers, k.prints,
            k.parameter_sizes, k.launch_values, k.assumptions, k.buffers);
    if (!k.work.terms.empty()) add_all(k.work.launch_values, k.work.counts, k.work.terms);
    if (!k.code_addresses.empty()) add(k.code_addresses);
    if (k.never_waits) add(std::string("never waits"));
    if (k.keeps_home_addresses) add(std::string("keeps home addresses"));
    if (k.has_footprints_at_home) add(std::string("has footprints at home"));
  }

  std::string bytes_;
};

/// Returns the first complaint, or nothing.
template <class Document>
std::string read(llvm::StringRef text, Document& document, bool partly) {
  std::string complaint;
  const auto keep_first = [](const llvm::SMDiagnostic& diagnostic, void* context) {
    auto& first = *static_cast<std::string*>(context);
    if (first.empty() && diagnostic.getKind() == llvm::SourceMgr::DK_Error)
      first =
          "line " + std::to_string(diagnostic.getLineNo()) + ": " + diagnostic.getMessage().str();
  };
  llvm::yaml::Input input(text, nullptr, keep_first, &complaint);
  input.setAllowUnknownKeys(partly);
  input >> document;
  return input.error() && complaint.empty() ? "it is not YAML" : complaint;
}

} // namespace

std::string to_yaml(const Model& model) {
  return print({Model::current_version, model, Checksum(model).text()});
}

llvm::Expected<Model> parse_model(llvm::StringRef text) {
  if (text.trim().empty()) return llvm::createStringError("the model is empty");
  VersionOnly header;
  if (read(text, header, true).empty() && header.version > Model::current_version)
    return llvm::createStringError("the model has format version %u, and this mekc reads up to %u",
                                   header.version, Model::current_version);
  StoredModel stored;
  if (const std::string complaint = read(text, stored, false); !complaint.empty())
    return llvm::createStringError("the model is damaged or cut short: " + complaint);
  if (stored.version != Model::current_version)
    return llvm::createStringError("the file is not a mekc model");
  if (stored.checksum.empty())
    return llvm::createStringError("the model is cut short: its checksum is missing");
  if (stored.checksum != Checksum(stored.model).text())
    return llvm::createStringError("the model is damaged: it does not match its checksum");
  return std::move(stored.model);
}

} // namespace mekc
