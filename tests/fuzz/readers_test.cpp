// Replays the inputs that are kept for each reader. Those in `refused` once caused a fault.

#include "tests/fuzz/readers/readers.h"

#include "tests/runtime/helpers.h"

namespace relay::fuzz {
namespace {

namespace fs = std::filesystem;

const std::map<std::string, void (*)(std::string_view)> kReaders = {
    {"relay_text", try_relay_text},           {"onnx", try_onnx},
    {"tuning_records", try_tuning_records},   {"params", try_params},
    {"tensor_file", try_tensor_file},         {"json_value", try_json_value},
    {"pipeline_config", try_pipeline_config}, {"executable", try_executable},
};

/// For each file in `tests/fuzz/FOLDER/READER`, the message of its Error.
std::map<fs::path, std::string> outcomes(const std::string& folder) {
  std::map<fs::path, std::string> messages;
  for (const fs::path& file : fs::recursive_directory_iterator("tests/fuzz/" + folder)) {
    if (!fs::is_regular_file(file)) continue;
    const auto reader = kReaders.at(file.parent_path().filename());
    EXPECT_NO_THROW(messages[file] = test::error_from([&] { reader(read_file(file)); })) << file;
  }
  EXPECT_FALSE(messages.empty());
  return messages;
}

TEST(Readers, AcceptTheSoundInputs) {
  for (const auto& [file, message] : outcomes("accepted")) EXPECT_EQ(message, "(no error)") << file;
}

TEST(Readers, RefuseTheBadInputsWithAnError) {
  for (const auto& [file, message] : outcomes("refused")) EXPECT_NE(message, "(no error)") << file;
}

}  // namespace
}  // namespace relay::fuzz
