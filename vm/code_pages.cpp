#include "vm/code_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "runtime/error.h"

namespace relay {
namespace {

bool write_whole(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

/// Replaces the pages with an executable mapping of a copy of them. Returns 0, or the error's number.
int map_from_memory_file(char* pages, size_t bytes) {
  const int descriptor = memfd_create("relay-kernels", MFD_CLOEXEC);
  if (descriptor < 0) return errno;
  const bool mapped =
      write_whole(descriptor, {pages, bytes}) &&
      mmap(pages, bytes, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, descriptor, 0) != MAP_FAILED;
  const int error = mapped ? 0 : errno;
  close(descriptor);
  return error;
}

}  // namespace

CodePages::CodePages(size_t bytes)
    : bytes_(bytes),
      data_(static_cast<char*>(
          mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
  if (data_ == MAP_FAILED) fail("mmap: {}", std::strerror(errno));
}

CodePages::~CodePages() { munmap(data_, bytes_); }

size_t CodePages::page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

void CodePages::make_read_only(size_t start, size_t end) {
  if (mprotect(data_ + start, end - start, PROT_READ) != 0) fail("mprotect: {}", std::strerror(errno));
}

void CodePages::make_executable(size_t start, size_t end) {
  // Some hosts forbid making memory executable, as systemd's MemoryDenyWriteExecute does, and others forbid
  // files in memory.
  const int file_error = map_from_memory_file(data_ + start, end - start);
  if (file_error != 0 && mprotect(data_ + start, end - start, PROT_READ | PROT_EXEC) != 0) {
    const std::string refusal = std::strerror(errno);
    fail("this process can neither map code from memfd_create ({}) nor make it executable with mprotect ({})",
         std::strerror(file_error), refusal);
  }
  __builtin___clear_cache(data_ + start, data_ + end);
}

}  // namespace relay
