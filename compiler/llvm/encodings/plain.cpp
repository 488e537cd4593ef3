// Elements in their own type. These serve activations as well as weights.

#include "compiler/llvm/encodings/panel_read.h"

namespace relay::compiler::codegen {
namespace {

template <typename T, DType kType>
Encoding plain_encoding() {
  return {
      .name = to_string(kType),
      .stored = kType,
      .decoded = kType,
      .bits = 8 * size_of(kType),
      .holds = is_stored_as<kType>,
      .approximates = [](const StoredWeights&) { return is_float(kType); },
      .pack = copy_elements<T>,
      .unpack = [](const Panel& panel, int64_t depth, int column) -> double {
        return element_at<T>(panel, depth, column);
      },
      .decode = [](const PanelRead& read) { return read.load_elements(kType); },
      .encode = [](Value elements) { return cast(kType, elements); },
  };
}

}  // namespace

void add_plain_encodings(Catalog& catalog) {
  catalog.encodings.insert(catalog.encodings.end(),
                           {plain_encoding<float, DType::Float32>(), plain_encoding<double, DType::Float64>(),
                            plain_encoding<int8_t, DType::Int8>(), plain_encoding<uint8_t, DType::UInt8>(),
                            plain_encoding<int16_t, DType::Int16>()});
}

}  // namespace relay::compiler::codegen
