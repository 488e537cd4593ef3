#pragma once

#include <cstdint>
#include <functional>

namespace relay::compiler {

/// How often `work` calls operator new on this thread. Unlike a time, it is the same on every run.
int64_t count_allocations(const std::function<void()>& work);

}  // namespace relay::compiler
