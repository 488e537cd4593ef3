#include "runtime/read_watch.h"

#include <utility>

namespace relay {
namespace {

constinit thread_local const ReadWatch* innermost_watch = nullptr;

}  // namespace

ReadWatch::ReadWatch(Observer observer)
    : observer_(std::move(observer)), outer_(std::exchange(innermost_watch, this)) {}

ReadWatch::~ReadWatch() { innermost_watch = outer_; }

void ReadWatch::report(const std::string& path, std::string_view contents) {
  if (innermost_watch != nullptr) innermost_watch->observer_(path, contents);
}

}  // namespace relay
