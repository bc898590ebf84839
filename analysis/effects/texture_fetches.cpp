#include "analysis/effects/texture_fetches.h"

#include "analysis/effects/inline_ptx.h"
#include "analysis/effects/pointers.h"
#include "analysis/effects/surface_accesses.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/Regex.h>

#include <cmath>

namespace mekc::analysis {
namespace {

using mekong::texel_units;
using mekong::TextureShape;

constexpr const char *shape_key = "mekc.texture", *surface_key = "mekc.surface";

struct Fetch {
  llvm::CallInst* call;
  TextureShape shape;
  llvm::Value* coordinate; ///< The outermost. The object is the call's first operand.
  std::optional<SurfaceAccess> surface{};
};

/// Recognises `tex.2d.v4.f32.f32 {$0, $1, $2, $3}, [$4, {$5, $6}];` and its kin.
std::optional<Fetch> as_fetch(llvm::Instruction& instruction) {
  static const llvm::Regex pattern("^tex\\.(grad\\.|level\\.)?(a?[123]d)\\.v4\\.[^;[]*"
                                   "\\[\\$4, (\\$\\(|\\{)\\$5(, \\$6)?(, \\$7)*[^;]*;$");
  if (const std::optional<SurfaceAccess> access = as_surface_access(instruction))
    return Fetch{access->call, access->shape,
                 *llvm::find_if(llvm::reverse(access->place), std::identity()), access};
  auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  llvm::SmallVector<llvm::StringRef> groups;
  if (!call || !call->isInlineAsm() || !pattern.match(ptx_text(*call), &groups) ||
      !call->getType()->isStructTy() || call->getType()->getStructNumElements() != 4)
    return std::nullopt;
  if (groups[2] == "2d" || groups[2] == "3d") {
    const bool is_plane = groups[2] == "2d";
    if (groups[is_plane ? 4 : 5].empty()) return std::nullopt;
    return Fetch{call, is_plane ? TextureShape::plane : TextureShape::volume,
                 call->getArgOperand(is_plane ? 2 : 3)};
  }
  return Fetch{call, groups[2] == "1d" ? TextureShape::line : TextureShape::layers,
               call->getArgOperand(1)};
}

/// Everything that a choice between texture objects is made of.
llvm::SmallSetVector<llvm::Value*, 4> parts_of(llvm::Value& handle) {
  llvm::SmallSetVector<llvm::Value*, 4> parts;
  parts.insert(&handle);
  for (std::size_t next = 0; next < parts.size(); ++next)
    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(parts[next]))
      parts.insert(phi->value_op_begin(), phi->value_op_end());
    else if (auto* select = llvm::dyn_cast<llvm::SelectInst>(parts[next]))
      parts.insert(select->value_op_begin() + 1, select->value_op_end());
  return parts;
}

bool is_choice(const llvm::Value* part) { return llvm::isa<llvm::PHINode, llvm::SelectInst>(part); }

bool is_in_argument(const llvm::Value* part) {
  const auto* load = llvm::dyn_cast<llvm::LoadInst>(part);
  return load ? argument_field(*load->getPointerOperand(), load->getDataLayout()).has_value()
              : llvm::isa<llvm::Argument>(part);
}

/// Whether a value is made only of constants, arguments and the memory that they lead to.
bool is_same_in_all_threads(const llvm::Value& value, unsigned depth = 0) {
  constexpr unsigned max_depth = 8;
  if (!llvm::isa<llvm::GetElementPtrInst, llvm::CastInst, llvm::BinaryOperator, llvm::LoadInst>(
          value))
    return llvm::isa<llvm::Constant, llvm::Argument>(value);
  return depth < max_depth &&
         llvm::all_of(
             llvm::cast<llvm::User>(value).operand_values(),
             [&](const llvm::Value* part) { return is_same_in_all_threads(*part, depth + 1); });
}

/// The runtime finds such an object as it finds a pointer, which takes a plain and aligned load.
/// It can plan for only one object from each load.
bool is_in_memory(const llvm::Value* part) {
  const auto* load = llvm::dyn_cast<llvm::LoadInst>(part);
  return load && load->isSimple() && load->getAlign() >= sizeof(void*) && !is_in_argument(part) &&
         is_same_in_all_threads(*load);
}

/// An object in an argument may be replaced by the device's own, so the kernel must do nothing else
/// with it. One in memory is the same number on every device.
bool can_lower(const Fetch& fetch, const llvm::SmallSetVector<llvm::Value*, 4>& parts) {
  using namespace llvm::PatternMatch;
  llvm::SmallSetVector<llvm::Value*, 4> reached;
  reached.insert_range(llvm::make_filter_range(parts, is_in_argument));
  for (std::size_t next = 0; next < reached.size(); ++next)
    for (const llvm::Use& use : reached[next]->uses()) {
      auto& user = *llvm::cast<llvm::Instruction>(use.getUser());
      if (is_choice(&user))
        reached.insert(&user);
      else if (!(use.getOperandNo() == 0 && as_fetch(user)) &&
               !match(&user, m_ICmp(m_Value(), m_Zero())))
        return false;
    }
  return llvm::all_of(parts, [&](const llvm::Value* part) {
    return is_choice(part) || is_in_argument(part) || (!fetch.surface && is_in_memory(part));
  });
}

/// An integer plus a small multiple of a sixteenth is exact within any texture, and keeps its
/// index. Any other coordinate is bounded as a floating-point number.
llvm::Value* in_units(llvm::IRBuilderBase& code, llvm::Value* coordinate) {
  using namespace llvm::PatternMatch;
  constexpr double fractions = 16, max_addend = 1 << 12;
  constexpr unsigned max_addends = 16;
  const auto scaled = [&](llvm::Value* integer, bool is_signed) {
    return code.CreateMul(code.CreateIntCast(integer, code.getInt64Ty(), is_signed),
                          code.getInt64(texel_units));
  };
  if (coordinate->getType()->isIntegerTy()) return scaled(coordinate, true);
  double sum = 0;
  llvm::Value* rest = coordinate;
  for (unsigned addends = 0; addends < max_addends; ++addends) {
    llvm::Value* inner = nullptr;
    const llvm::APFloat* constant = nullptr;
    if (match(rest, m_CombineOr(m_SIToFP(m_Value(inner)), m_UIToFP(m_Value(inner)))) &&
        inner->getType()->getIntegerBitWidth() <= 32)
      return code.CreateAdd(scaled(inner, llvm::isa<llvm::SIToFPInst>(rest)),
                            code.getInt64(static_cast<std::int64_t>(sum * texel_units)));
    const bool subtracts = match(rest, m_FSub(m_Value(inner), m_APFloat(constant)));
    if (subtracts || match(rest, m_c_FAdd(m_Value(inner), m_APFloat(constant)))) {
      const double addend = constant->convertToDouble();
      if (!(std::abs(addend) <= max_addend) || std::fmod(addend * fractions, 1) != 0) break;
      sum += subtracts ? -addend : addend;
    } else if (!match(rest, m_FPTrunc(m_Value(inner))) && !match(rest, m_FPExt(m_Value(inner)))) {
      break;
    }
    rest = inner;
  }
  return code.CreateFPToSI(
      code.CreateFMul(coordinate, llvm::ConstantFP::get(coordinate->getType(), texel_units)),
      code.getInt64Ty());
}

llvm::Instruction* pointer_for(llvm::Value& handle, const Fetch& fetch, llvm::Function& kernel) {
  auto* load = llvm::dyn_cast<llvm::LoadInst>(&handle);
  llvm::IRBuilder<> code(load ? load : &kernel.front().front());
  auto* pointer = llvm::cast<llvm::Instruction>(
      load ? code.CreateLoad(code.getPtrTy(), load->getPointerOperand())
           : code.CreateIntToPtr(&handle, code.getPtrTy()));
  pointer->setMetadata(
      shape_key, llvm::MDNode::get(kernel.getContext(), llvm::ConstantAsMetadata::get(code.getInt32(
                                                            static_cast<unsigned>(fetch.shape)))));
  if (fetch.surface) pointer->setMetadata(surface_key, llvm::MDNode::get(kernel.getContext(), {}));
  return pointer;
}

llvm::Value* offset_of(llvm::IRBuilderBase& code, const Fetch& fetch) {
  if (!fetch.surface || fetch.shape != TextureShape::line) return in_units(code, fetch.coordinate);
  return code.CreateMul(code.CreateSExt(fetch.coordinate, code.getInt64Ty()),
                        code.getInt64(texel_units / mekong::surface_step_bytes));
}

void add_access(llvm::IRBuilderBase& code, const Fetch& fetch, llvm::Value* address) {
  if (!fetch.surface || fetch.surface->written.empty()) {
    // As a float, so that nothing asks for its value.
    code.CreateAlignedLoad(code.getHalfTy(), address, llvm::Align(1));
    return;
  }
  // An undefined value counts as one that may not be stored, which goes for most of a row.
  const unsigned bytes = fetch.surface->bytes();
  code.CreateAlignedStore(llvm::UndefValue::get(code.getIntNTy(8 * bytes)), address,
                          llvm::Align(bytes));
}

} // namespace

void load_copied_references(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.getIntrinsicID() != llvm::Intrinsic::nvvm_texsurf_handle_internal) continue;
    for (llvm::User* user : llvm::make_early_inc_range(function.users())) {
      auto* call = llvm::cast<llvm::CallInst>(user);
      call->replaceAllUsesWith(
          llvm::IRBuilder<>(call).CreateLoad(call->getType(), call->getArgOperand(0)));
      call->eraseFromParent();
    }
  }
}

void lower_texture_fetches(llvm::Function& kernel) {
  std::vector<std::pair<Fetch, llvm::SmallSetVector<llvm::Value*, 4>>> fetches;
  for (llvm::Instruction& instruction : llvm::instructions(kernel))
    if (const std::optional<Fetch> fetch = as_fetch(instruction))
      if (auto parts = parts_of(*fetch->call->getArgOperand(0)); can_lower(*fetch, parts))
        fetches.emplace_back(*fetch, std::move(parts));

  llvm::MapVector<std::tuple<llvm::Value*, TextureShape, unsigned>, llvm::Value*> pointers;
  for (const auto& [fetch, parts] : fetches) {
    llvm::IRBuilder<> code(fetch.call);
    llvm::Value* offset = offset_of(code, fetch);
    for (llvm::Value* handle : llvm::make_filter_range(parts, std::not_fn(is_choice))) {
      llvm::Value*& pointer = pointers[{handle, fetch.shape, fetch.surface.has_value()}];
      if (!pointer) pointer = pointer_for(*handle, fetch, kernel);
      add_access(code, fetch, code.CreatePtrAdd(pointer, offset));
    }
    const auto* assembly = llvm::cast<llvm::InlineAsm>(fetch.call->getCalledOperand());
    fetch.call->setCalledOperand(llvm::InlineAsm::get(assembly->getFunctionType(), "",
                                                      assembly->getConstraintString(), false));
  }
  // Otherwise the argument's bytes would seem to become data.
  for (const auto& [texture, pointer] : pointers)
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(std::get<llvm::Value*>(texture));
        load && is_in_argument(load))
      load->setOperand(0, llvm::PoisonValue::get(load->getPointerOperandType()));
}

bool is_texture_fetch(llvm::Instruction& instruction) {
  const std::optional<Fetch> fetch = as_fetch(instruction);
  return fetch && !fetch->surface;
}

bool stands_for_surface(const llvm::Instruction& pointer) {
  return pointer.hasMetadata(surface_key);
}

TextureShape texture_shape(const llvm::Value& pointer) {
  const auto* instruction = llvm::dyn_cast<llvm::Instruction>(&pointer);
  const llvm::MDNode* note = instruction ? instruction->getMetadata(shape_key) : nullptr;
  return note ? static_cast<TextureShape>(
                    llvm::mdconst::extract<llvm::ConstantInt>(note->getOperand(0))->getZExtValue())
              : TextureShape::none;
}

} // namespace mekc::analysis
