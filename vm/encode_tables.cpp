#include "vm/tables.h"
#include "vm/tables_generated.h"

namespace relay {
namespace {

using flatbuffers::Offset;

/// Each part is made in a statement of its own: as arguments of one call, their order in the file would be
/// the C++ compiler's choice.
class Encoder {
 public:
  explicit Encoder(const std::function<uint64_t(Bytes)>& offset_of) : offset_of_(offset_of) {}

  std::string finish(const Program& program);

 private:
  Offset<flatbuffers::String> add(const std::string& text) { return out_.CreateString(text); }

  Offset<stored::Dimension> add(const Dimension& dimension) {
    return stored::CreateDimension(out_, dimension.size, add(dimension.name));
  }

  Offset<stored::Parameter> add(const Parameter& parameter) {
    return stored::CreateParameter(out_, add(parameter.name), parameter.type, parameter.is_loose);
  }

  Offset<stored::CostTerm> add(const CostTerm& term) {
    return stored::CreateCostTerm(out_, term.coefficient, out_.CreateVector(term.sizes));
  }

  Offset<stored::Constructor> add(const ConstructorType& constructor) {
    const auto name = add(constructor.name);
    return stored::CreateConstructor(out_, name, constructor.tag, out_.CreateVector(constructor.fields));
  }

  Offset<stored::Tensor> add(const NDArray& tensor) {
    const stored::Extent data = extent_of(bytes_of(tensor));
    const auto shape = out_.CreateVector(tensor.shape().data(), tensor.shape().size());
    return stored::CreateTensor(out_, static_cast<uint8_t>(tensor.dtype()), shape, &data);
  }

  Offset<stored::Override> add(const ConstantOverride& replacement) {
    return stored::CreateOverride(out_, replacement.constant, add(replacement.value));
  }

  /// `Stored` has the same fields as T.
  template <typename Stored, typename T>
  Offset<flatbuffers::Vector<const Stored*>> add_structs(const std::vector<T>& items) {
    static_assert(sizeof(Stored) == sizeof(T));
    std::vector<Stored> stored(items.size());
    if (!items.empty())
      std::memcpy(static_cast<void*>(stored.data()), items.data(), items.size() * sizeof(T));
    return out_.CreateVectorOfStructs(stored);
  }

  Offset<stored::Buffer> add(const BufferType& buffer) {
    return stored::CreateBuffer(out_, static_cast<uint8_t>(buffer.dtype),
                                add_structs<stored::ShapeStep>(buffer.shape));
  }

  template <typename T>
  auto add_all(const std::vector<T>& items) {
    std::vector<decltype(add(items[0]))> offsets;
    offsets.reserve(items.size());
    for (const T& item : items) offsets.push_back(add(item));
    return out_.CreateVector(offsets);
  }

  Offset<stored::Type> add(const ValueType& type) {
    const auto shape = add_all(type.shape);
    const auto parts = out_.CreateVector(type.parts);
    const auto name = add(type.name);
    const auto constructors = add_all(type.constructors);
    return stored::CreateType(out_, static_cast<uint8_t>(type.kind), static_cast<uint8_t>(type.dtype), shape,
                              parts, name, constructors, type.has_open_rank);
  }

  Offset<stored::Function> add(const FunctionInfo& function) {
    const auto name = add(function.name);
    const auto parameters = add_all(function.signature.parameters);
    const auto output_names = add_all(function.signature.output_names);
    const auto code = out_.CreateVector(function.code);
    const auto locations = add_structs<stored::Location>(function.locations);
    const auto notes = add_structs<stored::Note>(function.notes);
    return stored::CreateFunction(out_, name, parameters, function.signature.result, output_names,
                                  function.exported, function.captures, function.registers, code, locations,
                                  notes);
  }

  Offset<stored::Kernel> add(const KernelInfo& kernel) {
    const auto name = add(kernel.name);
    const auto operators = add_all(kernel.operators);
    const auto checks = add_all(kernel.checks);
    const auto flops = add_all(kernel.flops);
    const auto bytes = add_all(kernel.bytes);
    const auto buffers = add_all(kernel.buffers);
    return stored::CreateKernel(out_, name, operators, kernel.inputs, kernel.outputs, kernel.sizes, checks,
                                flops, bytes, buffers);
  }

  Offset<stored::KernelSet> add(const KernelSet& set) {
    const stored::Extent library = extent_of(bytes_of(set.library));
    const auto target = add(set.target);
    const auto architecture = add(set.architecture);
    const auto features = add_all(set.features);
    const auto constants = add_all(set.constants);
    return stored::CreateKernelSet(out_, target, architecture, features, &library, constants, set.rank);
  }

  stored::Extent extent_of(Bytes bytes) const { return {offset_of_(bytes), bytes.size()}; }

  const std::function<uint64_t(Bytes)>& offset_of_;
  flatbuffers::FlatBufferBuilder out_;
};

std::string Encoder::finish(const Program& program) {
  const auto types = add_all(program.types);
  const auto functions = add_all(program.functions);
  const auto constants = add_all(program.constants);
  const auto strings = add_all(program.strings);
  const auto kernels = add_all(program.kernels);
  const auto sets = add_all(program.kernel_sets);
  const auto names = add_all(program.constant_names);
  const auto lines = add_structs<stored::SourceLine>(program.source_lines);
  out_.Finish(stored::CreateProgram(out_, types, functions, constants, strings, kernels, sets, names, lines));
  return {reinterpret_cast<const char*>(out_.GetBufferPointer()), out_.GetSize()};
}

}  // namespace

std::string encode_tables(const Program& program, const std::function<uint64_t(Bytes)>& offset_of) {
  return Encoder(offset_of).finish(program);
}

}  // namespace relay
