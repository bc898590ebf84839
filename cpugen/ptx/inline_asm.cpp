#include "cpugen/ptx/inline_asm.h"

#include "cpugen/ptx/operation.h"
#include "cpugen/ptx/syntax.h"

namespace mekc::cpugen::ptx {
namespace {

class Translator {
public:
  explicit Translator(Function& function)
      : function_(function), variables_(new_block()), b_(new_block()) {
    variables_.SetInsertPoint(variables_.CreateBr(b_.GetInsertBlock()));
  }

  void translate(const InlineAsm& code) {
    const SmallVector<AllocaInst*> outputs = bind_operands(code);
    for (const Statement& statement : parse(code.getAsmString())) run(statement);
    for (const auto& label : labels_)
      if (label.second->empty() && label.second != b_.GetInsertBlock())
        throw Unsupported{"a branch out of inline PTX, to " + label.first().str()};

    const auto values = map_to_vector(outputs, [&](AllocaInst* output) { return load(output); });
    if (values.size() > 1) {
      b_.CreateAggregateRet(values.data(), values.size());
    } else {
      values.empty() ? b_.CreateRetVoid() : b_.CreateRet(values[0]);
    }
  }

private:
  BasicBlock* new_block() { return BasicBlock::Create(function_.getContext(), "", &function_); }
  Value* load(AllocaInst* slot) { return b_.CreateLoad(slot->getAllocatedType(), slot); }

  AllocaInst* declare(const Twine& name, Type* type) {
    AllocaInst* slot = variables_.CreateAlloca(type);
    variables_.CreateStore(Constant::getNullValue(type), slot);
    return scopes_.back()[name.str()] = slot;
  }

  SmallVector<AllocaInst*> bind_operands(const InlineAsm& code) {
    SmallVector<AllocaInst*> outputs;
    Type* result = function_.getReturnType();
    unsigned number = 0, argument = 0;
    for (const InlineAsm::ConstraintInfo& constraint : code.ParseConstraints()) {
      if (constraint.Type == InlineAsm::isClobber) continue;
      if (constraint.isIndirect) throw Unsupported{"memory operands of inline PTX"};
      const std::string name = "$" + std::to_string(number++);
      if (constraint.Type == InlineAsm::isOutput) {
        outputs.push_back(declare(
            name, result->isStructTy() ? result->getStructElementType(outputs.size()) : result));
        continue;
      }
      Value* input = function_.getArg(argument++);
      unsigned tied = 0;
      AllocaInst* slot = StringRef(constraint.Codes[0]).getAsInteger(10, tied)
                             ? declare(name, input->getType())
                             : outputs[tied];
      b_.CreateStore(coerce(b_, input, slot->getAllocatedType()), slot);
    }
    return outputs;
  }

  void run(const Statement& statement) {
    switch (statement.kind) {
    case Statement::Kind::open_scope:
      scopes_.emplace_back();
      return;
    case Statement::Kind::close_scope:
      if (scopes_.size() > 1) scopes_.pop_back();
      return;
    case Statement::Kind::declaration: {
      const std::optional<NumberType> type = NumberType::parse(statement.name);
      if (!type) throw Unsupported{"PTX registers of type ." + statement.name};
      for (const Operand& name : statement.operands) declare(name.terms[0], type->storage(b_));
      return;
    }
    case Statement::Kind::label:
      if (!label(statement.name)->empty())
        throw Unsupported{"inline PTX that repeats the label " + statement.name};
      continue_at(label(statement.name));
      return;
    case Statement::Kind::instruction:
      break;
    }
    if (!statement.guard) return execute(statement);
    BasicBlock *guarded = new_block(), *after = new_block();
    b_.CreateCondBr(coerce(b_, read(*statement.guard)[0], b_.getInt1Ty()), guarded, after);
    b_.SetInsertPoint(guarded);
    execute(statement);
    continue_at(after);
  }

  void execute(const Statement& statement) {
    const StringRef opcode = StringRef(statement.name).split('.').first;
    ArrayRef<Operand> sources = statement.operands;
    if (opcode == "bra" && sources.size() == 1) {
      b_.CreateBr(label(sources[0].terms[0]));
      b_.SetInsertPoint(new_block());
      return;
    }
    ArrayRef<std::string> targets;
    const bool only_reads =
        is_contained({"bar", "barrier", "nanosleep", "pmevent", "cp"}, opcode) &&
        !StringRef(statement.name).contains(".red.");
    if (!sources.empty() && sources[0].kind != Operand::Kind::address && !only_reads)
      targets = sources.consume_front().terms;
    Results inputs;
    for (const Operand& source : sources) inputs.append(read(source));

    Operation operation(b_, statement.name, inputs);
    operation.result_count = targets.size();
    operation.carry = carry(statement.name);
    const Results results = operation.emit();
    if (results.size() < targets.size()) operation.refuse();
    for (const auto [target, result] : zip(targets, results)) {
      if (target == "_") continue;
      AllocaInst* slot = find_register(target);
      if (!slot) throw Unsupported{"inline PTX that writes the undeclared register " + target};
      const bool is_signed = operation.has_type() && operation.type().is_signed();
      b_.CreateStore(coerce(b_, result, slot->getAllocatedType(), is_signed), slot);
    }
  }

  /// Null until an instruction of this block sets the flag, so one from outside is refused.
  Value* carry(StringRef instruction) {
    const bool reads = instruction.split('.').first.ends_with("c");
    if (!carry_ && !reads && instruction.contains(".cc."))
      carry_ = variables_.CreateAlloca(b_.getInt1Ty());
    return carry_;
  }

  Results read(const Operand& operand) {
    Results values;
    for (const std::string& term : operand.terms) values.push_back(read(term));
    if (operand.kind == Operand::Kind::negated)
      return {b_.CreateNot(coerce(b_, values[0], b_.getInt1Ty()))};
    if (operand.kind != Operand::Kind::address) return values;
    Value* address = coerce(b_, values[0], b_.getPtrTy());
    for (Value* offset : drop_begin(values))
      address = b_.CreatePtrAdd(address, coerce(b_, offset, b_.getInt64Ty(), true));
    return {address};
  }

  Value* read(StringRef term) {
    if (AllocaInst* slot = find_register(term)) return load(slot);
    if (term.consume_front("%") || term == "WARP_SZ") return special_register(b_, term);
    const bool negative = term.consume_front("-");
    std::uint64_t bits = 0;
    double real = 0;
    Value* magnitude = nullptr;
    if (term.starts_with_insensitive("0f") && !term.drop_front(2).getAsInteger(16, bits)) {
      magnitude = b_.CreateBitCast(b_.getInt32(bits), b_.getFloatTy());
    } else if (term.starts_with_insensitive("0d") && !term.drop_front(2).getAsInteger(16, bits)) {
      magnitude = b_.CreateBitCast(b_.getInt64(bits), b_.getDoubleTy());
    } else if (!term.rtrim('U').getAsInteger(0, bits)) {
      return b_.getInt64(negative ? -bits : bits);
    } else if (!term.getAsDouble(real)) {
      magnitude = ConstantFP::get(b_.getDoubleTy(), real);
    } else {
      throw Unsupported{"the inline PTX operand " + term.str()};
    }
    return negative ? b_.CreateFNeg(magnitude) : magnitude;
  }

  AllocaInst* find_register(StringRef name) const {
    for (const StringMap<AllocaInst*>& scope : reverse(scopes_))
      if (AllocaInst* slot = scope.lookup(name)) return slot;
    return nullptr;
  }

  BasicBlock* label(StringRef name) {
    BasicBlock*& block = labels_[name];
    if (!block) block = new_block();
    return block;
  }

  void continue_at(BasicBlock* block) {
    b_.CreateBr(block);
    b_.SetInsertPoint(block);
  }

  Function& function_;
  Builder variables_, b_;
  std::vector<StringMap<AllocaInst*>> scopes_{1};
  StringMap<BasicBlock*> labels_;
  Value* carry_ = nullptr;
};

} // namespace

void translate_inline_asm(const InlineAsm& code, Function& function) {
  Translator(function).translate(code);
}

} // namespace mekc::cpugen::ptx
