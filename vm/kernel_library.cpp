#include "vm/kernel_library.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "runtime/error.h"

namespace relay {
namespace {

[[noreturn]] void cannot_load(std::string_view why) { fail("cannot load the kernels: {}", why); }

/// A file in memory.
class MemoryFile {
 public:
  MemoryFile() : descriptor_(memfd_create("relay-kernels", MFD_CLOEXEC)) {
    if (descriptor_ < 0) cannot_load(std::strerror(errno));
  }
  ~MemoryFile() { close(descriptor_); }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;

  void write_all(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
      if (written >= 0) {
        bytes.remove_prefix(static_cast<size_t>(written));
      } else if (errno != EINTR) {
        cannot_load(std::strerror(errno));
      }
    }
  }

  /// dlopen() returns the object that it already has for a path, and descriptors' numbers are reused. So the
  /// path also spells, in steps that lead nowhere, the file's inode: no other has that while this is loaded.
  std::string unique_path() const {
    struct stat status{};
    if (fstat(descriptor_, &status) != 0) cannot_load(std::strerror(errno));
    std::string path = "/proc/self/fd/./";
    for (ino_t bits = status.st_ino; bits != 0; bits >>= 1) path += (bits & 1) != 0 ? "./" : "/";
    return path + std::to_string(descriptor_);
  }

 private:
  int descriptor_;
};

/// Null if the library does not export it.
std::string_view bytes_of_symbol(void* library, const char* name) {
  void* address = dlsym(library, name);
  Dl_info where;
  void* symbol = nullptr;
  if (address == nullptr || dladdr1(address, &where, &symbol, RTLD_DL_SYMENT) == 0 || symbol == nullptr)
    return {};
  return {static_cast<const char*>(address), static_cast<const ElfW(Sym)*>(symbol)->st_size};
}

}  // namespace

void KernelLibrary::Unloader::operator()(void* handle) const { dlclose(handle); }

KernelLibrary::KernelLibrary(std::string_view bytes, size_t kernel_count) {
  const MemoryFile file;
  file.write_all(bytes);
  handle_.reset(dlopen(file.unique_path().c_str(), RTLD_NOW | RTLD_LOCAL));
  if (!handle_) cannot_load(dlerror());
  const std::string_view table = bytes_of_symbol(handle_.get(), kKernelTableSymbol);
  if (table.data() == nullptr || table.size() / sizeof(KernelFunction) < kernel_count)
    cannot_load(fmt::format("the library has no table of {} kernels", kernel_count));
  table_ = reinterpret_cast<const KernelFunction*>(table.data());
}

void KernelLibrary::report_indices_to(IndexReport report) {
  if (void* slot = dlsym(handle_.get(), kIndexReportSymbol)) *static_cast<IndexReport*>(slot) = report;
}

std::vector<std::string> KernelLibrary::arithmetic() const {
  std::vector<std::string> types;
  std::string_view text = bytes_of_symbol(handle_.get(), kKernelArithmeticSymbol);
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1))
    types.emplace_back(text.substr(0, end));
  return types;
}

}  // namespace relay
