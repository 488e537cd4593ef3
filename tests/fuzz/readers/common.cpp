#include "tests/fuzz/readers/common.h"

#include <filesystem>
#include <fstream>

#include "runtime/memory.h"
#include "tools/cli/common/inputs.h"
#include "tools/cli/common/results.h"
#include "vm/value_text.h"

namespace relay::fuzz {
namespace {

struct ScratchFolder {
  ScratchFolder() { ensure(mkdtemp(path.data()) != nullptr, "cannot make a temporary folder"); }
  ~ScratchFolder() { std::filesystem::remove_all(path); }

  std::string path = std::filesystem::temp_directory_path() / "relay-fuzz-XXXXXX";
};

}  // namespace

std::string scratch_file(const std::string& name, std::string_view contents) {
  static const ScratchFolder folder;
  std::string path = folder.path + "/" + name;
  // Replaced, since truncating a file makes the file system write it out.
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

void try_call(const TypeTable& types, const Signature& signature,
              const std::function<ObjectRef(std::span<const ObjectRef>)>& call) {
  try {
    std::vector<ObjectRef> arguments;
    {
      MemoryBudget budget(size_t{1} << 20);
      const MemoryBudget::Scope scope(budget);
      arguments = read_inputs({.fill = Fill::Random}, types, signature, "@f");
    }
    const ObjectRef result = call(arguments);
    write_readable_value(result, types, [](std::string_view) {});
    result_tensors(result, signature);
  } catch (const Error&) {
  }
}

}  // namespace relay::fuzz
