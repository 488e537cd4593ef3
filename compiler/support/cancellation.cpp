#include "compiler/support/cancellation.h"

#include <utility>

namespace relay::compiler {
namespace {

constinit thread_local const std::atomic<bool>* cancellation_flag = nullptr;

}  // namespace

CancellationScope::CancellationScope(const std::atomic<bool>& flag)
    : outer_(std::exchange(cancellation_flag, &flag)) {}

CancellationScope::~CancellationScope() { cancellation_flag = outer_; }

bool is_cancelled() { return cancellation_flag != nullptr && *cancellation_flag; }

}  // namespace relay::compiler
