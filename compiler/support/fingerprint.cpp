#include "compiler/support/fingerprint.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

namespace relay::compiler {

Fingerprint& Fingerprint::add(uint64_t word) { return add(Fingerprint{word, 0}); }

Fingerprint& Fingerprint::add(const Fingerprint& other) {
  const std::array<uint64_t, 4> words = {low, high, other.low, other.high};
  const XXH128_hash_t hash = XXH3_128bits(words.data(), sizeof(words));
  return *this = {hash.low64, hash.high64};
}

Fingerprint& Fingerprint::add(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return add(Fingerprint{hash.low64, hash.high64});
}

}  // namespace relay::compiler
