#include "analysis/remarks/shapes.h"

#include "analysis/remarks/source_indices.h"

namespace mekc::analysis {
namespace {

using Kind = SourceIndices::Kind;

/// A smaller constant is a few fields or channels, and not the length of a row.
constexpr Integer shortest_row = 16;
/// Taps that lie this close are shown as one range.
constexpr Integer widest_gap = 4;
constexpr std::size_t max_shapes = 6;

/// In elements, and ordered by size.
struct Stride {
  Monomial factors;
  Integer constant = 1;

  bool operator<(const Stride& other) const {
    return std::tuple(factors.size(), constant, factors) <
           std::tuple(other.factors.size(), other.constant, other.factors);
  }
};

/// With how many terms have each.
using Strides = std::map<Stride, unsigned>;

struct Span {
  Polynomial first, last;
};

/// One span for each subscript. None if the index is not understood.
using Shape = std::vector<Span>;

/// Fields of a struct are left out, and a pitch in bytes stays as it is.
Polynomial in_elements(const SourceIndices::Address& address) {
  const Integer size = std::max<Integer>(address.element, 1);
  Polynomial index;
  for (const auto& [monomial, bytes] : address.bytes.terms()) {
    const Integer inside = (bytes % size + size) % size;
    index.add(monomial, inside == 0 || monomial.empty() ? (bytes - inside) / size : bytes);
  }
  return index;
}

void add_strides(const Polynomial& index, const SourceIndices& indices, Strides& strides) {
  const auto has = [&](const Monomial& monomial, Kind kind) {
    return llvm::any_of(monomial, [&](Symbol symbol) { return indices[symbol].kind == kind; });
  };
  const auto varies = [&](Symbol symbol) { return indices.varies(symbol); };
  const bool has_columns = llvm::any_of(index.terms(), [&](const auto& term) {
    return term.first.size() == 1 && varies(term.first[0]) && magnitude(term.second) < shortest_row;
  });
  for (const auto& [monomial, coefficient] : index.terms()) {
    if (llvm::count_if(monomial, varies) != 1 || has(monomial, Kind::launch_size)) continue;
    Monomial factors = monomial;
    llvm::erase_if(factors, varies);
    if (!factors.empty())
      ++strides[{factors, 1}];
    else if (has_columns && magnitude(coefficient) >= shortest_row && has(monomial, Kind::variable))
      ++strides[{{}, magnitude(coefficient)}];
  }
}

/// The strides that divide all larger ones. The others are the sizes of tiles and windows.
std::set<Stride> nested_strides(const Strides& strides) {
  std::set<Stride> nested;
  for (const auto& [stride, uses] : llvm::reverse(strides)) {
    // `d * (pitch + 1)` moves along a diagonal.
    const bool is_diagonal = llvm::any_of(strides, [&](const auto& other) {
      return magnitude(other.first.constant - stride.constant) == 1 && other.second > uses;
    });
    if (!is_diagonal &&
        (nested.empty() || (std::ranges::includes(nested.begin()->factors, stride.factors) &&
                            nested.begin()->constant % stride.constant == 0)))
      nested.insert(stride);
  }
  nested.emplace();
  return nested;
}

/// Moves the multiples of a stride out of `index`.
Polynomial take_subscript(Polynomial& index, const Stride& stride) {
  Polynomial subscript, rest;
  for (const auto& [monomial, coefficient] : index.terms()) {
    Integer multiple = 0;
    if (stride.factors.empty() &&
        (monomial.empty() || magnitude(magnitude(coefficient) - stride.constant) == 1))
      multiple = (2 * coefficient + (coefficient < 0 ? 1 - stride.constant : stride.constant - 1)) /
                 (2 * stride.constant);
    else if (std::ranges::includes(monomial, stride.factors) && coefficient % stride.constant == 0)
      multiple = coefficient / stride.constant;
    Monomial others;
    std::ranges::set_difference(monomial, stride.factors, std::back_inserter(others));
    subscript.add(others, multiple);
    rest.add(monomial, coefficient - multiple * stride.constant);
  }
  index = rest;
  return subscript;
}

/// Puts the ranges of loops in place of their variables.
Span span_of(const Polynomial& subscript, const SourceIndices& indices) {
  Span span{subscript, subscript};
  for (const auto& [monomial, coefficient] : subscript.terms()) {
    if (monomial.size() != 1 || !indices[monomial[0]].range) continue;
    auto [first, last] = *indices[monomial[0]].range;
    if (magnitude(coefficient) != 1 && !(last - first).as_constant()) continue;
    if (indices.text(last - first).find('?') != std::string::npos) continue;
    if (coefficient < 0) std::swap(first, last);
    span = {span.first + (first - monomial[0]) * coefficient,
            span.last + (last - monomial[0]) * coefficient};
  }
  return span;
}

Shape shape_of(const Polynomial& index, const std::set<Stride>& strides,
               const SourceIndices& indices) {
  Shape shape;
  Polynomial rest = index;
  for (const Stride& stride : llvm::reverse(strides))
    shape.push_back(span_of(take_subscript(rest, stride), indices));
  // A variable that runs over all rows has no row of its own.
  const bool is_flat = llvm::all_of(llvm::drop_end(shape), [](const Span& span) {
    return span.first == span.last && span.first.as_constant();
  });
  return is_flat ? Shape{span_of(index, indices)} : shape;
}

/// Widens `shape` to cover `other`, if they are neighbours.
bool absorb(Shape& shape, const Shape& other) {
  if (shape.size() != other.size()) return false;
  Shape both = shape;
  for (auto [mine, theirs] : llvm::zip_equal(both, other)) {
    const std::optional<Integer> before = (mine.first - theirs.first).as_constant();
    const std::optional<Integer> after = (theirs.last - mine.last).as_constant();
    if (!before || !after || std::max(*before, *after) > widest_gap) return false;
    mine = {*before > 0 ? theirs.first : mine.first, *after > 0 ? theirs.last : mine.last};
  }
  shape = both;
  return true;
}

std::string text_of(const Shape& shape, const SourceIndices& indices) {
  std::string text;
  for (const Span& span : shape) {
    text += "[" + indices.text(span.first);
    text += span.first == span.last ? "]" : ".." + indices.text(span.last) + "]";
  }
  return text.empty() ? "[?]" : text;
}

} // namespace

Explanation describe_shapes(llvm::Function& function, const Pointers& pointers,
                            const std::vector<MemoryOperation>& operations) {
  SourceIndices indices(function, pointers);
  Explanation result;
  for (const auto& [number, buffer] : llvm::enumerate(pointers.buffers())) {
    std::vector<std::pair<mekong::AccessKind, std::optional<Polynomial>>> uses;
    Strides strides;
    bool is_scalar = !buffer.symbol.empty();
    for (const MemoryOperation& operation : operations) {
      if (operation.buffer != number) continue;
      const auto address = indices.address(*operation.pointer, operation.buffer);
      uses.emplace_back(operation.access.kind, std::nullopt);
      is_scalar &= address && address->element == 0;
      if (!address || operation.length) continue;
      uses.back().second = in_elements(*address);
      add_strides(*uses.back().second, indices, strides);
    }

    std::array<std::vector<Shape>, 3> shapes; // Reads, writes and atomics.
    for (auto& [kind, index] : uses) {
      Shape shape;
      if (index) shape = shape_of(*index, nested_strides(strides), indices);
      std::vector<Shape>& known = shapes[std::min(static_cast<unsigned>(kind), 2U)];
      if (llvm::none_of(known, [&](Shape& other) { return absorb(other, shape); }))
        known.push_back(shape);
    }
    for (const auto [known, texts] :
         llvm::zip_equal(shapes, std::array{&result.reads, &result.writes, &result.atomics})) {
      if (known.size() > max_shapes) {
        texts->push_back(buffer.name + " in " + std::to_string(known.size()) + " places");
        continue;
      }
      for (const Shape& shape : known)
        texts->push_back(buffer.name + (is_scalar || buffer.texture != mekong::TextureShape::none
                                            ? ""
                                            : text_of(shape, indices)));
    }
  }
  result.skips_borders = indices.skips_borders();
  return result;
}

} // namespace mekc::analysis
