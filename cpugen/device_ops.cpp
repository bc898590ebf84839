#include "cpugen/device_ops.h"

namespace mekc::cpugen {
namespace {

constexpr StringLiteral context_prefix = "mekc.context.";
constexpr StringLiteral service_prefix = "mekc.service.";
constexpr StringLiteral unsupported_prefix = "mekc.unsupported.";
constexpr StringLiteral lane_name = "mekc.lane";
constexpr StringLiteral private_attribute = "mekc.private";

Function* declare(Builder& b, const Twine& name, Type* result, ArrayRef<Value*> arguments = {}) {
  const auto types = map_to_vector(arguments, [](Value* value) { return value->getType(); });
  FunctionCallee callee = b.GetInsertBlock()->getModule()->getOrInsertFunction(
      name.str(), FunctionType::get(result, types, false));
  auto* function = cast<Function>(callee.getCallee());
  function->setDoesNotThrow();
  return function;
}

Function* make_pure(Function* function) {
  function->setDoesNotAccessMemory();
  function->setWillReturn();
  function->setSpeculatable();
  return function;
}

StringRef callee_name(const Value* value) {
  if (const auto* call = dyn_cast<CallInst>(value)) value = call->getCalledOperand();
  return isa<Function>(value) ? value->getName() : "";
}

Type* type_of(Builder& b, Field field) {
  if (is_contained({Field::shared, Field::grid_workspace, Field::gangs, Field::deferred_atomics},
                   field))
    return b.getPtrTy();
  return b.getInt32Ty();
}

} // namespace

Value* read_context(Builder& b, Field field) {
  return b.CreateCall(make_pure(
      declare(b, context_prefix + Twine(static_cast<unsigned>(field)), type_of(b, field))));
}

std::optional<Field> context_field(const Value* value) {
  StringRef name = callee_name(value);
  unsigned offset = 0;
  if (!name.consume_front(context_prefix) || name.getAsInteger(10, offset)) return std::nullopt;
  return static_cast<Field>(offset);
}

Value* load_context(Builder& b, Value* context, Field field) {
  return b.CreateLoad(type_of(b, field), b.CreateConstInBoundsGEP1_32(
                                             b.getInt8Ty(), context, static_cast<unsigned>(field)));
}

Value* read_lane(Builder& b) {
  Function* lane = make_pure(declare(b, lane_name, b.getInt32Ty()));
  lane->addRangeRetAttr(ConstantRange(APInt(32, 0), APInt(32, format::warp_size)));
  return b.CreateCall(lane);
}

bool is_lane(const Value* value) { return callee_name(value) == lane_name; }

Value* thread_rank(Builder& b) {
  Value* rank = read_context(b, along(Field::thread, 2));
  for (const unsigned axis : {1, 0}) {
    rank = b.CreateMul(rank, read_context(b, along(Field::block_size, axis)));
    rank = b.CreateAdd(rank, read_context(b, along(Field::thread, axis)));
  }
  return rank;
}

CallInst* call_service(Builder& b, StringRef name, Type* result, ArrayRef<Value*> arguments) {
  Function* service = declare(b, service_prefix + name, result, arguments);
  if (is_warp_operation(service) || name.starts_with("barrier")) service->setConvergent();
  return b.CreateCall(service, arguments);
}

StringRef service_name(const Value* value) {
  StringRef name = callee_name(value);
  return name.consume_front(service_prefix) ? name : "";
}

bool is_warp_operation(const Value* value) {
  return is_contained({"shuffle", "ballot", "match", "converge"}, service_name(value));
}

bool is_barrier(const Value* value) { return service_name(value) == "barrier"; }

Value* active_lanes(Builder& b) {
  // Sites are numbered when the code has its final order.
  CallInst* call = call_service(b, "converge", b.getInt32Ty(), {b.getInt32(0)});
  call->addFnAttr(Attribute::NoMerge);
  return call;
}

void block_barrier(Builder& b) {
  call_service(b, "barrier", b.getVoidTy(), {b.getInt32(0), b.getInt32(0)});
}

void mark_unsupported(Builder& b, const Twine& feature) {
  b.CreateCall(declare(b, unsupported_prefix + feature, b.getVoidTy()));
}

std::optional<StringRef> unsupported_feature(const Value* value) {
  StringRef name = callee_name(value);
  return name.consume_front(unsupported_prefix) ? std::optional(name) : std::nullopt;
}

void set_private(Argument& pointer, bool is_private) {
  if (is_private)
    pointer.addAttr(Attribute::get(pointer.getContext(), private_attribute));
  else
    pointer.getParent()->removeParamAttr(pointer.getArgNo(), private_attribute);
}

bool may_be_global(const Value* pointer) {
  const Value* object = getUnderlyingObject(pointer, 0);
  const auto* argument = dyn_cast<Argument>(object);
  return !isa<AllocaInst>(object) && !points_to_shared(pointer) &&
         !(argument && (argument->hasNoAliasAttr() || argument->hasByValAttr() ||
                        argument->hasAttribute(private_attribute)));
}

bool reads_parameter(const Instruction& instruction) {
  return isa<LoadInst>(instruction) &&
         isa<Argument>(getUnderlyingObject(instruction.getOperand(0), 0));
}

bool points_to_shared(const Value* pointer) {
  const Value* object = getUnderlyingObject(pointer, 0);
  return object->getType()->getPointerAddressSpace() == shared_address_space ||
         context_field(object) == Field::shared;
}

} // namespace mekc::cpugen
