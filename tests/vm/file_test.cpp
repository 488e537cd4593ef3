#include <cstring>
#include <filesystem>
#include <random>

#include "runtime/file.h"
#include "tests/vm/test_program.h"
#include "vm/cpu_features.h"
#include "vm/disassembler.h"
#include "vm/file_format.h"

namespace relay::testing {
namespace {

using File = std::vector<std::byte>;

File file_of(const Program& program) {
  const Ref<Executable> executable = Executable::from_program(program);
  return {executable->bytes().begin(), executable->bytes().end()};
}

std::string load_error(Bytes file) {
  return error_of([&] { Executable::from_bytes(file); });
}

TestProgram small_program() {
  TestProgram program;
  define_sum_to(program);
  program.constant(floats({1, 2, 3}));
  return program;
}

/// @version() gives the library's version plus a constant.
TestProgram versioned(int version) {
  TestProgram program;
  program.add_kernels(version);
  const uint32_t bonus = program.constant(int32(0));
  program.define("version", {}, kInt, 2, [&](Assembler& code) {
    code.emit(Arena, {{1}});
    code.emit(CallKernel, {{kVersionKernel}, {arena(0)}, {}});
    code.emit(Element, {{r(0)}, {word(DType::Int32)}, {arena(0)}, {imm(0)}});
    code.emit(Move, {{r(1)}, {bonus}});
    code.emit(AddI32, {{r(0)}, {r(0)}, {r(1)}});
    code.emit(Return, {{r(0)}});
  });
  return program;
}

int version_of(const Ref<Executable>& executable) {
  VirtualMachine vm(executable, {.threads = 1});
  return as_int32(call(vm, "version"));
}

const char* baseline_feature() { return host_architecture() == "x86-64" ? "sse2" : "neon"; }

TEST(Files, ComeBackFromDiskAsTheyWereSaved) {
  TestProgram program = small_program();
  program.add_kernels();
  const std::string path = ::testing::TempDir() + "vm round trip " + std::to_string(getpid()) + ".rvm";
  save_program(program, path);
  const Ref<Executable> loaded = Executable::load(path);
  std::filesystem::remove(path);
  EXPECT_EQ(loaded->types(), program.types);
  EXPECT_THAT(as_floats(loaded->program().constants[0]), ElementsAre(1, 2, 3));
  EXPECT_EQ(File(loaded->bytes().begin(), loaded->bytes().end()), file_of(program));
  EXPECT_EQ(file_of(loaded->program()), file_of(program));
}

TEST(Files, AreRefusedAfterAnyTruncationOrChangedByte) {
  File file = file_of(small_program());
  for (size_t i = 0; i < file.size(); ++i) {
    EXPECT_THAT(load_error(Bytes(file).first(i)), HasSubstr(i == 0 ? "is empty" : "is truncated"));
    for (const auto flip : {std::byte{0x01}, std::byte{0xff}}) {
      file[i] ^= flip;
      EXPECT_NE(load_error(file), "no error") << "byte " << i;
      file[i] ^= flip;
    }
  }
}

TEST(Files, OfANewerVersionOrAnotherKindAreNamed) {
  File file = file_of(small_program());
  file[offsetof(FileHeader, version)] = std::byte{kFormatVersion + 1};
  EXPECT_THAT(load_error(file), HasSubstr("has format version 3, but this runtime reads up to version 2"));
  EXPECT_THAT(load_error(bytes_of(std::string("def @main() { 1 }"))), HasSubstr("is not a .rvm file"));
}

TEST(Files, WithAChangedByteInALargeWeightAreRefusedUnlessMapped) {
  TestProgram program = small_program();
  program.constant(NDArray::zeros(DType::Float32, {2 << 20}));
  const std::string path = ::testing::TempDir() + "vm weights " + std::to_string(getpid()) + ".rvm";
  save_program(program, path);
  EXPECT_NO_THROW(Executable::load(path));
  std::string file = read_file(path);
  for (const size_t from_end : {1, 3 << 20, 8 << 20}) {
    file[file.size() - from_end] = 1;
    write_file(path, file);
    EXPECT_THAT(error_of([&] { Executable::load(path); }), HasSubstr("the checksum of its weights is wrong"));
    EXPECT_THAT(load_error(bytes_of(file)), HasSubstr("the checksum of its weights is wrong"));
    EXPECT_NO_THROW(Executable::map(path));
    file[file.size() - from_end] = 0;
  }
  std::filesystem::remove(path);
}

TEST(Files, WithDamagedTablesBehindARepairedChecksumAreRefusedOrUsable) {
  const File original = file_of(small_program());
  FileHeader header = read_header(original, "");
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    File file = original;
    file[sizeof header + (random() % header.tables_bytes)] =
        static_cast<std::byte>(random() >> (24 + (trial % 6)));
    header.checksum = header_checksum(file, header);
    std::memcpy(file.data(), &header, sizeof header);
    try {
      const Ref<Executable> executable = Executable::from_bytes(file);
      EXPECT_NO_THROW(disassemble(executable->program(), {.with_source = true}));
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

TEST(KernelSets, TheOneWithMostFeaturesIsChosenWithItsOwnConstants) {
  TestProgram program = versioned(1);
  KernelSet& better = program.add_kernels(2);
  better.features = {baseline_feature()};
  better.constants = {{0, int32(100)}};
  program.add_kernels(1).features = {baseline_feature(), "a-feature-of-the-future"};
  EXPECT_EQ(version_of(program.load()), 102);
}

TEST(KernelSets, ForAnotherCpuCanBeInspectedButNotRun) {
  TestProgram program = versioned(1);
  program.kernel_sets[0].features = {baseline_feature(), "avx1024"};
  program.add_kernels().architecture = "imaginary";
  const Ref<Executable> executable = program.load();
  EXPECT_EQ(executable->best_kernel_set(), nullptr);
  EXPECT_THAT(
      error_of([&] { version_of(executable); }),
      HasSubstr("its kernels for baseline need avx1024\n  its kernels for baseline need an imaginary CPU\n"
                "  compile the model again with a --target"));
}

TEST(KernelSets, ThatDoNotLoadOrAreTooShortAreRefused) {
  TestProgram program = versioned(1);
  program.kernels.emplace_back();
  EXPECT_THAT(error_of([&] { version_of(program.load()); }), HasSubstr("no table of 6 kernels"));
  program.kernel_sets[0].library = "not a library";
  EXPECT_THAT(error_of([&] { version_of(program.load()); }), HasSubstr("cannot load the kernels"));
}

TEST(KernelSets, AreNeverConfusedAndHoldNoDescriptors) {
  const auto open_descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"),
                         std::filesystem::directory_iterator());
  };
  const File files[] = {file_of(versioned(1)), file_of(versioned(2))};
  const auto before = open_descriptors();
  Ref<Executable> previous;
  for (int i = 0; i < 1000; ++i) {
    const Ref<Executable> executable = Executable::from_bytes(files[i % 2]);
    ASSERT_EQ(version_of(executable), 1 + (i % 2));
    previous = i % 4 == 0 ? nullptr : executable;
  }
  ASSERT_EQ(version_of(previous), 2);
  EXPECT_EQ(open_descriptors(), before);
}

TEST(Functions, ThatAreMissingAreReportedWithThoseThatExist) {
  const Ref<Executable> executable = small_program().load();
  EXPECT_EQ(executable->find_function("@sum_to"), 0);
  EXPECT_EQ(error_of([&] { executable->find_function("main"); }),
            "the executable has no function @main; it has @sum_to");
}

}  // namespace
}  // namespace relay::testing
