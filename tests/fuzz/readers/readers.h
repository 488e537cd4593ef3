#pragma once

// Each function gives bytes to one reader, and then uses what it read as the programs would. It may throw an
// Error. Any other exception, a crash or a hang is a fault.

#include <string_view>

namespace relay::fuzz {

/// Text with or without metadata.
void try_relay_text(std::string_view bytes);
void try_onnx(std::string_view bytes);
void try_tuning_records(std::string_view bytes);
void try_params(std::string_view bytes);
/// A .npy, .npz or .safetensors file, by its first byte.
void try_tensor_file(std::string_view bytes);
/// Reads it at many types, and throws only if none fits.
void try_json_value(std::string_view bytes);
/// Up to three files with zero bytes between them: config, load_config and pipeline_config, as TVM has.
void try_pipeline_config(std::string_view bytes);
/// A .rvm file, whose length and checksums are repaired first.
void try_executable(std::string_view bytes);

}  // namespace relay::fuzz
