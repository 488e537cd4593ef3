#include "runtime/reservation.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <atomic>
#include <fstream>

namespace relay {
namespace {

/// Leaves most of the smallest usual address space, which has 39 bits on Arm and 47 on x86, to everything
/// else.
#ifdef __x86_64__
constexpr size_t kMaxReservedBytes = size_t{1} << 45;
#else
constexpr size_t kMaxReservedBytes = size_t{1} << 37;
#endif

std::atomic<size_t> reserved_bytes = 0;

bool untouched_pages_are_free() {
  constexpr int kStrictOvercommit = 2;
  static const bool overcommits = [] {
    int mode = 0;
    std::ifstream("/proc/sys/vm/overcommit_memory") >> mode;
    return mode != kStrictOvercommit;
  }();
  const auto is_unlimited = [](auto resource) {
    rlimit limit{};
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
  };
  return overcommits && is_unlimited(RLIMIT_AS) && is_unlimited(RLIMIT_DATA);
}

}  // namespace

std::unique_ptr<Reservation> Reservation::make(size_t bytes) {
  if (bytes > kMaxReservedBytes || reserved_bytes > kMaxReservedBytes - bytes || !untouched_pages_are_free())
    return nullptr;
  std::unique_ptr<Reservation> reservation(new Reservation);
  void* data =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) return nullptr;
  // A huge page would give even the shortest tensor 2 MB.
  madvise(data, bytes, MADV_NOHUGEPAGE);
  reserved_bytes += bytes;
  reservation->data_ = static_cast<std::byte*>(data);
  reservation->bytes_ = bytes;
  return reservation;
}

Reservation::~Reservation() {
  if (data_ != nullptr) munmap(data_, bytes_);
  reserved_bytes -= bytes_;
}

void Reservation::use(size_t bytes) {
  constexpr size_t kPageBytes = 4096;
  const std::scoped_lock lock(mutex_);
  charge_.raise_to(bytes + (-bytes % kPageBytes));
}

}  // namespace relay
