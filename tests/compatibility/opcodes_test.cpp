#include "vm/opcodes.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <set>

#include "vm/executable.h"

namespace relay {
namespace {

TEST(FrozenFiles, HoldEveryOpcode) {
  std::set<Opcode> held;
  for (const std::filesystem::path& path :
       std::filesystem::recursive_directory_iterator("tests/compatibility")) {
    if (path.extension() != ".rvm") continue;
    const Ref<Executable> executable = Executable::load(path);
    for (const FunctionInfo& function : executable->program().functions) {
      for (size_t offset = 0; offset < function.code.size();) {
        const DecodedInstruction instruction = decode(function.code, offset);
        held.insert(instruction.opcode);
        offset += instruction.size;
      }
    }
  }
  for (uint32_t number = 0; number < std::size(kOpcodes); ++number) {
    EXPECT_TRUE(held.contains(Opcode{number}))
        << "freeze a program that uses opcode " << number << ", " << kOpcodes[number].mnemonic;
  }
}

}  // namespace
}  // namespace relay
