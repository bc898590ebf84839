#include "cpugen/image_table.h"

namespace mekc::cpugen {
namespace {

/// Each method mirrors the struct of that name in image_format.h.
class TableWriter {
public:
  explicit TableWriter(Module& module) : module_(module), b_(module.getContext()) {}

  Constant* table(const Kernels& kernels, ArrayRef<GlobalVariable*> variables, unsigned isa_level) {
    SmallVector<Constant*> kernel_entries, variable_entries, service_entries;
    for (const Kernel& kernel : kernels.kernels)
      kernel_entries.push_back(kernel_entry(kernel, kernels.codes[kernel.code]));
    for (GlobalVariable* variable : variables)
      variable_entries.push_back(variable_entry(*variable));
    for (Function& function : module_)
      if (!service_name(&function).empty() && !function.use_empty())
        service_entries.push_back(service_entry(function));
    return record<format::Table>({number(format::version), number(isa_level), list(kernel_entries),
                                  number(kernel_entries.size()), list(variable_entries),
                                  number(variable_entries.size()), list(service_entries),
                                  number(service_entries.size())});
  }

private:
  Constant* kernel_entry(const Kernel& kernel, const KernelCode& code) {
    SmallVector<Constant*> parameters, gangs;
    for (const format::Parameter& parameter : kernel.parameters)
      parameters.push_back(record<format::Parameter>(
          {number(parameter.offset), number(parameter.size), number(parameter.code_offset)}));
    for (const GangCode& gang : code.gangs)
      gangs.push_back(record<format::GangCode>(
          {number(gang.width), number(static_cast<std::uint64_t>(gang.fit)),
           number(gang.row_length), number(gang.frame_bytes), number(gang.pauses), gang.run}));
    return record<format::KernelEntry>(
        {text(kernel.name), text(code.unsupported_feature), list(parameters),
         number(parameters.size()),
         number(kernel.runs_as_twin ? code.flags | format::runs_as_twin : code.flags),
         number(code.static_shared_bytes), number(code.dynamic_shared_offset),
         number(kernel.max_threads_per_block), number(code.stack_bytes),
         number(code.wrapping_bytes), code.thread ? code.thread : null(), list(gangs),
         number(gangs.size()), code.thread && code.exchange_test ? code.exchange_test : null()});
  }

  Constant* variable_entry(GlobalVariable& variable) {
    variable.setConstant(false); // The runtime copies variables between devices.
    return record<format::VariableEntry>(
        {text(variable.getName()),
         ConstantExpr::getPointerBitCastOrAddrSpaceCast(&variable, b_.getPtrTy()),
         number(module_.getDataLayout().getTypeAllocSize(variable.getValueType()))});
  }

  Constant* service_entry(Function& service) {
    GlobalVariable* slot = global(null());
    slot->setConstant(false);
    for (User* user : make_early_inc_range(service.users())) {
      auto* call = cast<CallInst>(user);
      call->setCalledOperand(Builder(call).CreateLoad(b_.getPtrTy(), slot));
    }
    return record<format::ServiceEntry>({text(service_name(&service)), slot});
  }

  template <class Struct>
  Constant* record(const std::array<Constant*, sizeof(Struct) / sizeof(std::uint64_t)>& fields) {
    return ConstantStruct::getAnon(fields);
  }
  Constant* number(std::uint64_t value) { return b_.getInt64(value); }
  Constant* null() { return ConstantPointerNull::get(b_.getPtrTy()); }
  Constant* text(StringRef value) {
    return global(ConstantDataArray::getString(module_.getContext(), value));
  }
  Constant* list(ArrayRef<Constant*> records) {
    return records.empty() ? null() : global(ConstantStruct::getAnon(records));
  }
  GlobalVariable* global(Constant* value) {
    return new GlobalVariable(module_, value->getType(), true, GlobalValue::PrivateLinkage, value);
  }

  Module& module_;
  Builder b_;
};

} // namespace

void write_image_table(Module& module, const Kernels& kernels, ArrayRef<GlobalVariable*> variables,
                       unsigned isa_level) {
  Constant* table = TableWriter(module).table(kernels, variables, isa_level);
  // No kernel that runs touches a variable that is still undefined.
  for (GlobalVariable& variable : module.globals())
    if (variable.isDeclaration())
      variable.setInitializer(Constant::getNullValue(variable.getValueType()));
  for (GlobalObject& object : module.global_objects())
    if (!object.isDeclaration() && !object.hasLocalLinkage())
      object.setLinkage(GlobalValue::InternalLinkage);
  module.insertGlobalVariable(new GlobalVariable(
      table->getType(), true, GlobalValue::ExternalLinkage, table, format::table_symbol));
}

} // namespace mekc::cpugen
