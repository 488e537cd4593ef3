#include "compiler/llvm/catalog.h"

// A line for each file in micro_kernels/ and encodings/. The file defines the function, which adds those of
// its records that suit the catalog's target. Among equally good records the earlier one is chosen.
#define RELAY_CATALOG(ENTRY)      \
  ENTRY(add_float32_multiply_add) \
  ENTRY(add_float32_dot_products) \
  ENTRY(add_float64_multiply_add) \
  ENTRY(add_int16_pairs)          \
  ENTRY(add_byte_quads)           \
  ENTRY(add_vnni_bytes)           \
  ENTRY(add_amx_bytes)            \
  ENTRY(add_amx_float32)          \
  ENTRY(add_amx_bfloat16)         \
  ENTRY(add_bfloat16_pairs)       \
  ENTRY(add_arm_dot_products)     \
  ENTRY(add_arm_matrix_multiply)  \
  ENTRY(add_plain_encodings)      \
  ENTRY(add_bfloat16)             \
  ENTRY(add_short_floats)         \
  ENTRY(add_int8_columns)         \
  ENTRY(add_quantized_blocks)

namespace relay::compiler {

namespace codegen {
#define RELAY_DECLARE(function) void function(Catalog& catalog);
RELAY_CATALOG(RELAY_DECLARE)
}  // namespace codegen

Catalog catalog_for(const Target& target) {
  Catalog catalog = {target};
#define RELAY_CALL(function) codegen::function(catalog);
  RELAY_CATALOG(RELAY_CALL)
  return catalog;
}

}  // namespace relay::compiler
