#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace relay {

struct CallSite {
  std::string function;  ///< Without the "@".
  std::string place;     ///< "model.relay:14:9", or nothing if it is not known.
};

/// Words a run-time error with its call stack, for the VM and the reference interpreter alike.
class FailureReport {
 public:
  /// Adds the next frame outwards, by any address that stands for the instruction that it is running.
  void add_frame(const void* instruction);

  /// `locate` gives the calls that an instruction stands in, innermost first: several if some were inlined.
  std::string describe(std::string_view cause,
                       const std::function<std::vector<CallSite>(const void*)>& locate) const;

 private:
  struct Repeated {
    const void* instruction;
    size_t times;
  };

  std::vector<Repeated> frames_;
  size_t hidden_ = 0;
};

/// The message of a failed check of an index, with its figures.
std::string with_index(std::string_view message, int64_t index, int64_t length);

[[noreturn]] void fail_call_depth(size_t limit);

}  // namespace relay
