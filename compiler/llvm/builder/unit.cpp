#include "compiler/llvm/builder/unit.h"

#include <utility>

#include "runtime/error.h"
#include "runtime/kernel_abi.h"

namespace relay::compiler::codegen {

namespace {

thread_local Unit* current_unit = nullptr;

void add_attribute(LLVMContextRef context, LLVMValueRef function, std::string_view name) {
  const unsigned kind = LLVMGetEnumAttributeKindForName(name.data(), name.size());
  LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, LLVMCreateEnumAttribute(context, kind, 0));
}

}  // namespace

Unit::Unit(const Target& target)
    : target_(target),
      context_(LLVMContextCreate()),
      module_(LLVMModuleCreateWithNameInContext("kernels", context_)),
      builder_(LLVMCreateBuilderInContext(context_)) {
  current_unit = this;
}

Unit::~Unit() {
  current_unit = nullptr;
  LLVMDisposeBuilder(builder_);
  LLVMDisposeModule(module_);
  LLVMContextDispose(context_);
}

Unit& Unit::current() {
  ensure(current_unit != nullptr, "no code is being generated on this thread");
  return *current_unit;
}

LLVMValueRef Unit::kernel_declaration(size_t index) {
  const std::string name = fmt::format("kernel_{}", index);
  if (LLVMValueRef known = LLVMGetNamedFunction(module_, name.c_str())) return known;
  LLVMTypeRef parameters[] = {pointer_type(), pointer_type(), pointer_type()};
  LLVMValueRef function =
      LLVMAddFunction(module_, name.c_str(), LLVMFunctionType(type(DType::Int32), parameters, 3, false));
  LLVMSetVisibility(function, LLVMHiddenVisibility);
  return function;
}

void Unit::define_kernel(size_t index, const Body& body) {
  LLVMValueRef value = kernel_declaration(index);
  define({.value = value,
          .buffers = Pointer(LLVMGetParam(value, 0), DType::Int64),
          .sizes = Pointer(LLVMGetParam(value, 1), DType::Int64),
          .context = Pointer(LLVMGetParam(value, 2), DType::UInt8)},
         body);
}

void Unit::define_table(size_t count, std::string_view arithmetic) {
  std::vector<LLVMValueRef> kernels;
  for (size_t index = 0; index < count; ++index) kernels.push_back(kernel_declaration(index));
  const auto define_constant = [&](const char* name, LLVMValueRef value) {
    LLVMValueRef global = LLVMAddGlobal(module_, LLVMTypeOf(value), name);
    LLVMSetInitializer(global, value);
    LLVMSetGlobalConstant(global, true);
  };
  define_constant(kKernelTableSymbol, LLVMConstArray2(pointer_type(), kernels.data(), count));
  define_constant(kKernelArithmeticSymbol,
                  LLVMConstStringInContext(context_, arithmetic.data(), arithmetic.size(), true));
}

LLVMValueRef Unit::define_task(const Body& body) {
  ensure(!function_.is_task, "tasks do not nest");
  size_t length = 0;
  const char* owner = LLVMGetValueName2(function_.value, &length);
  const std::string name = std::string(owner, length) + "_task";
  LLVMTypeRef parameters[] = {pointer_type(), type(DType::Int64), type(DType::Int32)};

  Function task = function_;
  task.value =
      LLVMAddFunction(module_, name.c_str(), LLVMFunctionType(type(DType::Int32), parameters, 3, false));
  task.is_task = true;
  LLVMSetLinkage(task.value, LLVMInternalLinkage);

  LLVMBasicBlockRef resume = LLVMGetInsertBlock(builder_);
  define(task, body);
  LLVMPositionBuilderAtEnd(builder_, resume);
  return task.value;
}

void Unit::define(const Function& function, const Body& body) {
  const Function outer = std::exchange(function_, function);
  add_attribute(context_, function.value, "nounwind");
  if (target_.has("avx512f")) {
    // Otherwise LLVM splits 512-bit vectors in two.
    LLVMAddTargetDependentFunctionAttr(function.value, "prefer-vector-width", "512");
    LLVMAddTargetDependentFunctionAttr(function.value, "min-legal-vector-width", "512");
  }
  function_.entry = new_block();
  LLVMBasicBlockRef start = new_block();
  LLVMPositionBuilderAtEnd(builder_, function_.entry);
  LLVMBuildBr(builder_, start);
  LLVMPositionBuilderAtEnd(builder_, start);
  body();
  LLVMBuildRet(builder_, Value::integer(DType::Int32, kKernelOk).raw());
  function_ = outer;
}

LLVMTypeRef Unit::type(DType dtype, int lanes) const {
  LLVMTypeRef element = nullptr;
  switch (dtype) {
    case DType::Bool: element = LLVMInt1TypeInContext(context_); break;
    case DType::Float32: element = LLVMFloatTypeInContext(context_); break;
    case DType::Float64: element = LLVMDoubleTypeInContext(context_); break;
    default: element = LLVMIntTypeInContext(context_, 8 * size_of(dtype));
  }
  return lanes == 1 ? element : LLVMVectorType(element, lanes);
}

LLVMBasicBlockRef Unit::new_block() const {
  return LLVMAppendBasicBlockInContext(context_, function_.value, "");
}

void Unit::in_entry(const Body& body) {
  LLVMBasicBlockRef resume = LLVMGetInsertBlock(builder_);
  LLVMPositionBuilderBefore(builder_, LLVMGetBasicBlockTerminator(function_.entry));
  body();
  LLVMPositionBuilderAtEnd(builder_, resume);
}

LLVMValueRef Unit::call(LLVMValueRef callee, LLVMTypeRef result, std::vector<LLVMValueRef> arguments) const {
  std::vector<LLVMTypeRef> types;
  for (LLVMValueRef argument : arguments) types.push_back(LLVMTypeOf(argument));
  return LLVMBuildCall2(builder_, LLVMFunctionType(result, types.data(), types.size(), false), callee,
                        arguments.data(), arguments.size(), "");
}

LLVMValueRef Unit::call_intrinsic(std::string_view name, std::vector<LLVMTypeRef> overloads,
                                  std::vector<LLVMValueRef> arguments) const {
  const unsigned id = LLVMLookupIntrinsicID(name.data(), name.size());
  ensure(id != 0, "an unknown intrinsic");
  const size_t count = LLVMIntrinsicIsOverloaded(id) ? overloads.size() : 0;
  LLVMValueRef callee = LLVMGetIntrinsicDeclaration(module_, id, overloads.data(), count);
  // bfloat16 is held as integers, which an intrinsic for it does not take.
  for (size_t i = 0; i < arguments.size(); ++i)
    arguments[i] = LLVMBuildBitCast(builder_, arguments[i], LLVMTypeOf(LLVMGetParam(callee, i)), "");
  return LLVMBuildCall2(builder_, LLVMGlobalGetValueType(callee), callee, arguments.data(), arguments.size(),
                        "");
}

}  // namespace relay::compiler::codegen
