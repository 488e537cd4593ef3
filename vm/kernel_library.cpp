#include "vm/kernel_library.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "runtime/error.h"

namespace relay {
namespace {

[[noreturn]] void cannot_load(std::string_view why) { fail("cannot load the kernels: {}", why); }

}  // namespace

KernelLibrary::Descriptor::~Descriptor() {
  if (number >= 0) close(number);
}

void KernelLibrary::Unloader::operator()(void* handle) const { dlclose(handle); }

KernelLibrary::KernelLibrary(std::string_view bytes, size_t kernel_count)
    : descriptor_{memfd_create("relay-kernels", MFD_CLOEXEC)} {
  if (descriptor_.number < 0) cannot_load(std::strerror(errno));
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_.number, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<size_t>(written));
    } else if (errno != EINTR) {
      cannot_load(std::strerror(errno));
    }
  }

  handle_.reset(dlopen(fmt::format("/proc/self/fd/{}", descriptor_.number).c_str(), RTLD_NOW | RTLD_LOCAL));
  if (!handle_) cannot_load(dlerror());
  void* table = dlsym(handle_.get(), kKernelTableSymbol);
  Dl_info where;
  void* symbol = nullptr;
  if (table == nullptr || dladdr1(table, &where, &symbol, RTLD_DL_SYMENT) == 0 || symbol == nullptr ||
      static_cast<const ElfW(Sym)*>(symbol)->st_size / sizeof(KernelFunction) < kernel_count) {
    cannot_load(fmt::format("the library has no table of {} kernels", kernel_count));
  }
  table_ = static_cast<const KernelFunction*>(table);
}

}  // namespace relay
