#include "vm/failure_report.h"

#include "runtime/error.h"

namespace relay {
namespace {

/// A long call stack shows this many frames from each end.
constexpr size_t kShownFrames = 8;

}  // namespace

void FailureReport::add_frame(const void* instruction) {
  if (!frames_.empty() && frames_.back().instruction == instruction) {
    ++frames_.back().times;
    return;
  }
  if (frames_.size() == 2 * kShownFrames) {
    hidden_ += frames_[kShownFrames].times;
    frames_.erase(frames_.begin() + kShownFrames);
  }
  frames_.push_back({instruction, 1});
}

std::string FailureReport::describe(std::string_view cause,
                                    const std::function<std::vector<CallSite>(const void*)>& locate) const {
  std::string text(cause);
  for (size_t i = 0; i < frames_.size(); ++i) {
    const std::vector<CallSite> calls = locate(frames_[i].instruction);
    if (i == 0 && !calls[0].place.empty()) text = fmt::format("{}: error: {}", calls[0].place, cause);
    if (i == kShownFrames && hidden_ != 0) text += fmt::format("\n  ... {} more calls ...", hidden_);
    for (const CallSite& call : calls) {
      text += "\n  in @" + call.function;
      if (!call.place.empty()) text += " at " + call.place;
      if (frames_[i].times > 1) text += fmt::format(" ({} times)", frames_[i].times);
    }
  }
  return text;
}

std::string with_index(std::string_view message, int64_t index, int64_t length) {
  return fmt::format("{}: it is {}, and the length is {}", message, index, length);
}

void fail_call_depth(size_t limit) {
  fail("the call depth limit of {} is exceeded\n  if the recursion does end, raise it with --max-depth",
       limit);
}

}  // namespace relay
