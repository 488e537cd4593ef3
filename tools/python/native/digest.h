#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace relay::python {

/// XXH3's 128-bit hash, by which the compile cache knows a file's contents.
class Digest {
 public:
  Digest();
  ~Digest();
  Digest(const Digest&) = delete;
  Digest& operator=(const Digest&) = delete;

  void update(std::string_view bytes);
  std::string hex() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace relay::python
