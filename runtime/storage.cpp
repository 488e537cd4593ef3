#include "runtime/storage.h"

#include "runtime/error.h"

namespace relay {

Ref<Storage> Storage::allocate(size_t bytes) {
  if (bytes > PTRDIFF_MAX) fail("out of memory: cannot allocate {} bytes", bytes);
  auto* storage = new (Trailing{bytes + kTensorAlignment}) Storage;
  storage->data_ = align_for_tensor(reinterpret_cast<std::byte*>(storage + 1));
  storage->bytes_ = bytes;
  return Ref<Storage>::adopt(storage);
}

Ref<Storage> Storage::reserve(size_t bytes) {
  std::unique_ptr<Reservation> reservation = Reservation::make(bytes);
  if (!reservation) return nullptr;
  auto* storage = new Storage;
  storage->data_ = reservation->data();
  storage->bytes_ = bytes;
  storage->reservation_ = std::move(reservation);
  return Ref<Storage>::adopt(storage);
}

void Storage::set_used(size_t used) {
  if (reservation_) reservation_->use(used);
  used_.store(used, std::memory_order_relaxed);
}

Ref<Storage> Storage::claim(size_t from, size_t to) {
  if (to > bytes_ || !is_growing()) return nullptr;
  if (reservation_) reservation_->use(to);
  // Longer tensors may have come and gone, as after a cancelled run. Only the caller's is left if the block
  // has one other holder. Threads that share that tensor each hold the block first, so that at most one finds
  // this.
  Ref<Storage> held = Ref<Storage>::share(this);
  size_t used = used_.load();
  if (used != from && use_count() == 2) used_.compare_exchange_strong(used, from);
  return used_.compare_exchange_strong(from, to) ? std::move(held) : nullptr;
}

Ref<Storage> Storage::foreign(const void* data, size_t bytes, Deleter deleter, void* context) {
  auto* storage = new Storage;
  storage->foreign_ = true;
  storage->data_ = static_cast<std::byte*>(const_cast<void*>(data));
  storage->bytes_ = bytes;
  storage->deleter_ = deleter;
  storage->context_ = context;
  return Ref<Storage>::adopt(storage);
}

Ref<Storage> Storage::read_only(const Ref<Storage>& storage, size_t bytes) {
  const Deleter release = [](void* held) { static_cast<Storage*>(held)->release(); };
  Ref<Storage> view = foreign(storage->data(), bytes, release, storage.get());
  storage->retain();
  return view;
}

Storage::~Storage() {
  if (deleter_ != nullptr) deleter_(context_);
}

}  // namespace relay
