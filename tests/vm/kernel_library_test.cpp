#include "vm/kernel_library.h"

#include <elf.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>

#include "runtime/error.h"
#include "tests/vm/test_program.h"

namespace relay::testing {
namespace {

std::string second_library() {
  TestProgram program;
  return std::string(program.add_kernels(2).library);
}

/// Ends the process with the library's version as its status, or with 1 and a message.
[[noreturn]] void exit_with_version(const std::string& bytes) {
  try {
    const KernelLibrary library(bytes, kVersionKernel + 1);
    int32_t version = 0;
    void* buffer = &version;
    library.table()[kVersionKernel](&buffer, nullptr, nullptr);
    _exit(version);
  } catch (const Error& error) {
    std::fputs(error.what(), stderr);
    _exit(1);
  }
}

void forbid_new_descriptors() {
  const rlimit none{};
  setrlimit(RLIMIT_NOFILE, &none);
}

// Linux has these since 6.3.
constexpr int kSetDenyWriteExecute = 65;
constexpr int kGetDenyWriteExecute = 66;

TEST(KernelLibraries, LoadWithoutAFileInMemoryInAChildProcess) {
  const std::string bytes = second_library();
  EXPECT_EXIT((forbid_new_descriptors(), exit_with_version(bytes)), ::testing::ExitedWithCode(2), "");
}

TEST(KernelLibraries, LoadWhereMemoryCannotBecomeExecutableInAChildProcess) {
  if (prctl(kGetDenyWriteExecute, 0L, 0L, 0L, 0L) < 0) GTEST_SKIP() << "needs Linux 6.3";
  const std::string bytes = second_library();
  const auto load = [&] {
    prctl(kSetDenyWriteExecute, 1L, 0L, 0L, 0L);
    exit_with_version(bytes);
  };
  EXPECT_EXIT(load(), ::testing::ExitedWithCode(2), "");
  EXPECT_EXIT((forbid_new_descriptors(), load()), ::testing::ExitedWithCode(1),
              "memfd_create .Too many open files. nor .* mprotect .Permission denied");
}

TEST(KernelLibraries, ForAnotherCpuAreRefused) {
  std::string bytes = second_library();
  bytes[offsetof(Elf64_Ehdr, e_machine)] = EM_SPARC;
  EXPECT_THAT(error_of([&] { const KernelLibrary library(bytes, 1); }),
              HasSubstr("not a shared object for this CPU"));
}

TEST(KernelLibraries, ThatAreDamagedLoadOrAreRefused) {
  const std::string whole = second_library();
  int refused = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    // What the loader reads lies at the two ends.
    if (at > 2048 && at + 2048 < whole.size()) continue;
    EXPECT_THROW(KernelLibrary(std::string_view(whole).substr(0, at), 1), Error) << "cut at " << at;
    std::string changed = whole;
    changed[at] = static_cast<char>(~changed[at]);
    try {
      const KernelLibrary library(changed, 1);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace relay::testing
