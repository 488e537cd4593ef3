// libFuzzer's way into the reader that the build names as READER.

#include <cstdint>

#include "runtime/error.h"
#include "tests/fuzz/readers/readers.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    relay::fuzz::READER({reinterpret_cast<const char*>(data), size});
  } catch (const relay::Error&) {
  }
  return 0;
}
