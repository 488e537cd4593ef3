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
