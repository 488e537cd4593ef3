#include <cstring>

#include "runtime/error.h"
#include "vm/tables.h"
#include "vm/tables_generated.h"

namespace relay {
namespace {

using flatbuffers::Offset;
using flatbuffers::Vector;

class Decoder {
 public:
  Decoder(Bytes tables, Bytes data, size_t checked_bytes, const Ref<Storage>& file)
      : data_(data), checked_bytes_(checked_bytes), file_(file), allowance_(tables.size() + checked_bytes) {}

  Program finish(const stored::Program& in);

 private:
  /// Tables may point at one part many times, so what they decode to is held to the size of the file.
  void charge(size_t bytes) {
    if (bytes > allowance_) fail("its tables overlap");
    allowance_ -= bytes;
  }

  /// FlatBuffers promises a vector's elements only the alignment of its length.
  template <typename T, typename Stored>
  std::vector<T> copy(const Vector<Stored>* in) {
    static_assert(sizeof(T) == sizeof(std::remove_pointer_t<Stored>));
    if (in == nullptr || in->size() == 0) return {};
    charge(in->size() * sizeof(T));
    std::vector<T> out(in->size());
    std::memcpy(static_cast<void*>(out.data()), in->Data(), out.size() * sizeof(T));
    return out;
  }

  Bytes locate(const stored::Extent* in, size_t end) const {
    stored::Extent extent;
    std::memcpy(static_cast<void*>(&extent), in, sizeof extent);
    if (extent.offset() > end || extent.size() > end - extent.offset()) fail("a part lies outside the file");
    return data_.subspan(extent.offset(), extent.size());
  }

  std::string read(const flatbuffers::String* in) {
    if (in == nullptr) return {};
    charge(in->size());
    return in->str();
  }

  Dimension read(const stored::Dimension* in) { return {in->size(), read(in->name())}; }
  Parameter read(const stored::Parameter* in) { return {read(in->name()), in->type(), in->is_loose()}; }
  CostTerm read(const stored::CostTerm* in) { return {in->coefficient(), copy<uint32_t>(in->sizes())}; }
  BufferType read(const stored::Buffer* in) {
    return {static_cast<DType>(in->dtype()), copy<ShapeStep>(in->shape())};
  }
  ConstantOverride read(const stored::Override* in) { return {in->constant(), read(in->value())}; }

  ConstructorType read(const stored::Constructor* in) {
    return {read(in->name()), in->tag(), copy<TypeId>(in->fields())};
  }

  NDArray read(const stored::Tensor* in) {
    if (in->dtype() >= kDTypeCount) fail("there is no element type {}", in->dtype());
    const auto dtype = static_cast<DType>(in->dtype());
    const std::vector<int64_t> shape = copy<int64_t>(in->shape());
    const Bytes bytes = locate(in->data(), data_.size());
    if (bytes.size() != static_cast<size_t>(element_count(shape)) * size_of(dtype)) {
      fail("a constant's size does not match its shape");
    }
    if (static_cast<size_t>(bytes.data() - data_.data()) % kTensorAlignment != 0)
      fail("a constant is misaligned");
    return NDArray::view(file_, static_cast<size_t>(bytes.data() - file_->data()), dtype, shape);
  }

  template <typename Stored>
  auto read_all(const Vector<Offset<Stored>>* in) {
    std::vector<decltype(read(in->Get(0)))> out;
    if (in == nullptr) return out;
    charge(in->size() * sizeof(Offset<Stored>));
    out.reserve(in->size());
    for (const Stored* item : *in) out.push_back(read(item));
    return out;
  }

  ValueType read(const stored::Type* in) {
    return {static_cast<ValueType::Kind>(in->kind()),
            static_cast<DType>(in->dtype()),
            read_all(in->shape()),
            copy<TypeId>(in->parts()),
            read(in->name()),
            read_all(in->constructors()),
            in->has_open_rank()};
  }

  FunctionInfo read(const stored::Function* in) {
    return {read(in->name()),
            {read_all(in->parameters()), in->result(), read_all(in->output_names())},
            in->exported(),
            in->captures(),
            in->registers(),
            copy<uint32_t>(in->code()),
            copy<CodeLocation>(in->locations()),
            copy<CodeNote>(in->notes())};
  }

  KernelInfo read(const stored::Kernel* in) {
    return {read(in->name()),
            read_all(in->operators()),
            in->inputs(),
            in->outputs(),
            in->sizes(),
            read_all(in->checks()),
            read_all(in->flops()),
            read_all(in->bytes()),
            read_all(in->buffers())};
  }

  KernelSet read(const stored::KernelSet* in) {
    const Bytes library = locate(in->library(), checked_bytes_);
    charge(library.size());
    return {
        read(in->target()),        read(in->architecture()),
        read_all(in->features()),  std::string(reinterpret_cast<const char*>(library.data()), library.size()),
        read_all(in->constants()), in->rank()};
  }

  Bytes data_;
  size_t checked_bytes_;
  const Ref<Storage>& file_;
  size_t allowance_;
};

Program Decoder::finish(const stored::Program& in) {
  return {read_all(in.types()),          read_all(in.functions()),
          read_all(in.constants()),      read_all(in.strings()),
          read_all(in.kernels()),        read_all(in.kernel_sets()),
          read_all(in.constant_names()), copy<SourceLine>(in.source_lines())};
}

}  // namespace

Program decode_tables(Bytes tables, Bytes data, size_t checked_bytes, const Ref<Storage>& file) {
  if (tables.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) fail("its tables are too large");
  constexpr flatbuffers::uoffset_t kMaxDepth = 8;
  const auto max_tables = static_cast<flatbuffers::uoffset_t>(tables.size() / sizeof(flatbuffers::uoffset_t));
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(tables.data()), tables.size(), kMaxDepth,
                                 max_tables);
  if (!stored::VerifyProgramBuffer(verifier)) fail("its tables are malformed");
  return Decoder(tables, data, checked_bytes, file).finish(*stored::GetProgram(tables.data()));
}

}  // namespace relay
