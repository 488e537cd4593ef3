#pragma once

// How both programs talk to their user: results on stdout, the rest on stderr.

#include <cstdio>
#include <functional>
#include <string>
#include <string_view>

namespace relay {

enum ExitCode : unsigned char { kExitDone = 0, kExitFailed = 1, kExitBadUsage = 2 };

/// Writes to stdout. Throws Error if that fails.
void print(std::string_view text);

/// Writes to stderr, after whatever has been printed.
void note(std::string_view text);

/// Whether the stream is a terminal that can move its cursor.
bool is_terminal(std::FILE* stream);

/// Runs a program's work and returns its exit code. What it throws is shown as "PROGRAM: error: ...", unless
/// the message starts with a place and "error:" of its own.
int report_errors(std::string_view program, const std::function<void()>& work);

/// Such as "412 B" or "1.5 MiB".
std::string format_bytes(double bytes);

}  // namespace relay
