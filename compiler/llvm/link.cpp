#include "compiler/llvm/link.h"

#include <fcntl.h>
#include <lld/Common/Driver.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <deque>
#include <map>
#include <thread>

#include "runtime/error.h"
#include "runtime/kernel_imports.h"

LLD_HAS_DRIVER(elf)

namespace relay::compiler::codegen {

namespace {

[[noreturn]] void fail_to_link() { fail("cannot link the kernels: {}", std::strerror(errno)); }

/// An open file, which lld reaches by a path.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {
    if (number < 0) fail_to_link();
  }
  ~Descriptor() { close(number_); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  std::string path() const { return fmt::format("/proc/self/fd/{}", number_); }

  void write_all(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = write(number_, bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) fail_to_link();
      if (count > 0) bytes.remove_prefix(count);
    }
  }

  std::string read_all() const {
    std::string bytes;
    char block[1 << 14];
    for (ssize_t count = 0; (count = read(number_, block, sizeof block)) != 0;) {
      if (count < 0 && errno != EINTR) break;
      if (count > 0) bytes.append(block, count);
    }
    return bytes;
  }

 private:
  int number_;
};

std::string run_lld(const Target& target, std::vector<std::string> arguments,
                    std::span<const std::string> inputs) {
  std::deque<Descriptor> files;
  for (const std::string& input : inputs) {
    files.emplace_back(memfd_create("object", MFD_CLOEXEC)).write_all(input);
    arguments.push_back(files.back().path());
  }

  // The output is a pipe: for a regular file, lld would make a temporary one and install signal handlers.
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail_to_link();
  const Descriptor from_lld(ends[0]);
  std::string library;
  std::string messages;
  bool linked = false;
  {
    std::jthread reader;
    const Descriptor to_reader(ends[1]);  // Closes before the reader is joined.
    reader = std::jthread([&] { library = from_lld.read_all(); });

    const std::string output = to_reader.path();
    const char* emulation = target.architecture == "aarch64" ? "aarch64linux" : "elf_x86_64";
    std::vector<const char*> command{"ld.lld",  "-shared", "--threads=1", "-m",
                                     emulation, "-o",      output.c_str()};
    for (const std::string& argument : arguments) command.push_back(argument.c_str());
    llvm::raw_string_ostream log(messages);
    linked = lld::lldMain(command, log, log, {{lld::Gnu, &lld::elf::link}}).retCode == 0;
  }
  if (!linked) internal_error("cannot link the kernels: " + messages);
  return library;
}

/// Stands in for the C library, so that any other import fails to link and the result names what it needs.
const std::string& library_stub(const Target& target) {
  static std::map<std::string, std::string> stubs;
  std::string& stub = stubs[target.architecture];
  if (stub.empty()) {
    std::string script;
    for (const KernelImport& import : kernel_imports()) script += fmt::format("{} = 1;\n", import.name);
    stub = run_lld(target, {"-soname", "libm.so.6"}, {&script, 1});
  }
  return stub;
}

}  // namespace

std::string link_library(std::span<const std::string> objects, const Target& target) {
  std::vector<std::string> inputs(objects.begin(), objects.end());
  inputs.push_back(library_stub(target));
  return run_lld(target, {"--as-needed", "-z", "defs", "-z", "now", "-z", "noexecstack", "--hash-style=gnu"},
                 inputs);
}

}  // namespace relay::compiler::codegen
