#include "tests/kernels/compiled_kernel.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <deque>

#include "compiler/llvm/generate.h"
#include "runtime/error.h"
#include "runtime/float16.h"
#include "vm/kernel_host.h"

namespace relay::compiler {

namespace {

/// Memory full of garbage between two unmapped pages. It ends at the second if `alignment` lets it.
class FencedBlock {
 public:
  FencedBlock(size_t bytes, size_t alignment) : page_(sysconf(_SC_PAGESIZE)) {
    const size_t usable = (bytes + page_ - 1) / page_ * page_;
    length_ = usable + 2 * page_;
    mapping_ = static_cast<char*>(mmap(nullptr, length_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    ensure(mapping_ != MAP_FAILED, "cannot map a test buffer");
    mprotect(mapping_ + page_, usable, PROT_READ | PROT_WRITE);
    std::memset(mapping_ + page_, kGarbage, usable);
    data_ = mapping_ + page_ + (usable - bytes) / alignment * alignment;
  }
  ~FencedBlock() { munmap(mapping_, length_); }
  FencedBlock(const FencedBlock&) = delete;

  char* data() const { return data_; }
  bool is_intact_before() const {
    return std::all_of(mapping_ + page_, data_, [](char byte) { return byte == kGarbage; });
  }

 private:
  static constexpr char kGarbage = 0x7f;

  size_t page_;
  size_t length_;
  char* mapping_;
  char* data_;
};

std::vector<int64_t> shape_of(const Kernel& kernel, const Buffer& buffer, const std::vector<int64_t>& sizes) {
  return *constant_shape(substitute(buffer.shape, [&](const Dim& symbol) -> std::optional<Dim> {
    return sizes.at(std::find(kernel.sizes.begin(), kernel.sizes.end(), symbol) - kernel.sizes.begin());
  }));
}

/// The arguments of a kernel, as the VM would supply them, but with fenced scratch.
struct Call : KernelHost {
  Call(const Kernel& kernel, const std::vector<NDArray>& inputs, const std::vector<int64_t>& sizes, int count)
      : KernelHost(count, {}) {
    scratch = give_scratch;
    for (const Buffer& buffer : kernel.buffers) {
      const size_t bytes = element_count(shape_of(kernel, buffer, sizes)) * size_of(buffer.dtype);
      const size_t slot = buffers.size();
      buffers.push_back(blocks.emplace_back(bytes, 1).data());
      if (slot >= inputs.size()) continue;
      ensure(inputs[slot].bytes() == bytes, "an input of the wrong size");
      std::copy_n(inputs[slot].data_as<char>(), bytes, blocks.back().data());
    }
  }

  static void* give_scratch(KernelContext* context, int64_t bytes) {
    Call& call = *static_cast<Call*>(context);
    if (bytes != call.scratch_bytes) call.scratch_block.emplace(call.scratch_bytes = bytes, 64);
    return call.scratch_block->data();
  }

  std::deque<FencedBlock> blocks;
  std::vector<void*> buffers;
  std::optional<FencedBlock> scratch_block;
  int64_t scratch_bytes = -1;
};

double float_at(const NDArray& tensor, int64_t index) {
  switch (tensor.dtype()) {
    case DType::Float16: return from_float16(tensor.data_as<uint16_t>()[index]);
    case DType::BFloat16: return from_bfloat16(tensor.data_as<uint16_t>()[index]);
    case DType::Float32: return tensor.data_as<float>()[index];
    default: return tensor.data_as<double>()[index];
  }
}

uint64_t bits_at(const NDArray& tensor, int64_t index) {
  uint64_t bits = 0;
  std::memcpy(&bits, tensor.data_as<char>() + index * size_of(tensor.dtype()), size_of(tensor.dtype()));
  return bits;
}

}  // namespace

CompiledKernel::CompiledKernel(Kernel kernel, const Target& target)
    : kernel_(std::move(kernel)),
      library_(generate_library(std::vector<const Kernel*>{&kernel_}, target), 1) {}

std::vector<NDArray> CompiledKernel::run(const std::vector<NDArray>& inputs,
                                         const std::vector<int64_t>& sizes, int threads) const {
  Call call(kernel_, inputs, sizes, threads);
  const int32_t status = library_.table()[0](call.buffers.data(), sizes.data(), &call);
  if (status >= kFirstKernelCheck) throw Error(check_messages(kernel_).at(status - kFirstKernelCheck));
  if (status != kKernelOk) fail("the kernel returned status {}", status);
  for (const FencedBlock& block : call.blocks) ensure(block.is_intact_before(), "a store before a buffer");

  std::vector<NDArray> outputs;
  for (size_t slot = kernel_.input_count; slot < kernel_.buffers.size(); ++slot) {
    const Buffer& buffer = kernel_.buffers[slot];
    outputs.push_back(NDArray::copy_of(buffer.dtype, shape_of(kernel_, buffer, sizes), call.buffers[slot]));
  }
  return outputs;
}

std::vector<Target> test_targets() {
  const Target native = Target::native();
  return {Target::named(native.level()), native.with_vectors(16, 32), Target::named(native.architecture)};
}

NDArray random_tensor(DType dtype, const std::vector<int64_t>& shape, std::mt19937& random) {
  NDArray tensor = NDArray::empty(dtype, shape);
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
    const double real = static_cast<double>(random()) * 0x1p-30 - 2;
    uint64_t bits = 0;
    switch (dtype) {
      case DType::Bool: bits = real > 0; break;
      case DType::Float16: bits = to_float16(real); break;
      case DType::BFloat16: bits = to_bfloat16(real); break;
      case DType::Float32: bits = std::bit_cast<uint32_t>(static_cast<float>(real)); break;
      case DType::Float64: bits = std::bit_cast<uint64_t>(real); break;
      default: bits = std::llround(real * 50) + (is_unsigned(dtype) ? 100 : 0);
    }
    std::memcpy(tensor.data_as<char>() + i * size_of(dtype), &bits, size_of(dtype));
  }
  return tensor;
}

std::vector<NDArray> random_inputs(const Kernel& kernel, const std::vector<int64_t>& sizes,
                                   std::mt19937& random) {
  std::vector<NDArray> inputs;
  for (const Buffer& buffer : kernel.inputs()) {
    inputs.push_back(random_tensor(buffer.dtype, shape_of(kernel, buffer, sizes), random));
  }
  return inputs;
}

std::string difference(const NDArray& actual, const NDArray& expected, double tolerance) {
  const std::string actual_type = format_tensor_type(actual.dtype(), actual.shape());
  const std::string expected_type = format_tensor_type(expected.dtype(), expected.shape());
  if (actual_type != expected_type) return fmt::format("{}, not {}", actual_type, expected_type);
  for (int64_t i = 0, count = actual.size(); i < count; ++i) {
    if (bits_at(actual, i) == bits_at(expected, i)) continue;
    if (!is_float(actual.dtype())) {
      return fmt::format("element {} of {} is {:#x}, not {:#x}", i, actual_type, bits_at(actual, i),
                         bits_at(expected, i));
    }
    const double got = float_at(actual, i);
    const double wanted = float_at(expected, i);
    if (std::isnan(got) && std::isnan(wanted)) continue;
    if (std::isfinite(wanted) && std::abs(got - wanted) <= tolerance * (1 + std::abs(wanted))) continue;
    return fmt::format("element {} of {} is {}, not {}", i, actual_type, got, wanted);
  }
  return {};
}

}  // namespace relay::compiler
