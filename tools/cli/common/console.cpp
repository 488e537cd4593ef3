#include "tools/cli/common/console.h"

#include <unistd.h>
#include <cerrno>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "runtime/error.h"

namespace relay {
namespace {

[[noreturn]] void fail_to_print() {
  fail("cannot write to stdout: {}", std::generic_category().message(errno));
}

void report(std::string_view program, std::string_view message) {
  const bool has_place = message.substr(0, message.find('\n')).find(": error: ") != std::string_view::npos;
  note(has_place ? fmt::format("{}\n", message) : fmt::format("{}: error: {}\n", program, message));
}

}  // namespace

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) fail_to_print();
}

void note(std::string_view text) {
  std::fflush(stdout);
  std::fwrite(text.data(), 1, text.size(), stderr);
}

bool is_terminal(std::FILE* stream) {
  const char* kind = std::getenv("TERM");
  return isatty(fileno(stream)) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

int report_errors(std::string_view program, const std::function<void()>& work) {
  // A write past `ulimit -f` then fails as one to a full disk does, and its temporary file is removed.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    work();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) fail_to_print();
    return kExitDone;
  } catch (const std::bad_alloc&) {
    report(program, "out of memory");
  } catch (const std::exception& error) {
    report(program, error.what());
  }
  return kExitFailed;
}

std::string format_bytes(double bytes) {
  if (bytes < 1024) return fmt::format("{:.0f} B", bytes);
  std::string_view prefixes = "KMGT";
  for (bytes /= 1024; bytes >= 1024 && prefixes.size() > 1; bytes /= 1024) prefixes.remove_prefix(1);
  return fmt::format("{:.1f} {}iB", bytes, prefixes.front());
}

}  // namespace relay
