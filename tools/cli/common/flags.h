#pragma once

// The flags that relay-vm and `relayc --interpret` share. CLI11 is slow to compile, so only the one file of
// each program that declares its flags includes this.

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <charconv>
#include <optional>

#include "runtime/error.h"
#include "tools/cli/common/console.h"
#include "tools/cli/common/inputs.h"
#include "tools/cli/common/results.h"
#include "vm/virtual_machine.h"

namespace relay {

/// Accepts a number from `least` to `most`. CLI11's own checks let NaN through, and "-1" for an unsigned
/// flag. As a transform it also drops leading zeros, which would make CLI11 read an integer as octal.
inline CLI::Validator number_between(double least, double most) {
  const auto check = [=](std::string& text) {
    while (text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9') text.erase(0, 1);
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    const bool fits = !text.empty() && *end == '\0' && value >= least && value <= most;
    return fits ? "" : fmt::format("expected a number from {} to {}, not '{}'", least, most, text);
  };
  return {check, ""};
}

/// Accepts what -o may name when it takes a result.
inline CLI::Validator result_path() {
  const auto check = [](const std::string& path) {
    return is_result_path(path) ? "" : fmt::format("'{}' must end in .npz, .npy or .json", path);
  };
  return {check, ""};
}

/// Reads "4096", "64K", "512MB" or "1.5GiB". Units are powers of 1024.
inline size_t parse_size(const std::string& text) {
  char* end = nullptr;
  double bytes = std::strtod(text.c_str(), &end);
  const std::string unit = CLI::detail::to_lower(end);
  for (const std::string prefix : {"", "k", "m", "g", "t"}) {
    const bool matches = unit == prefix || unit == prefix + "b" || unit == prefix + "ib";
    if (matches && bytes >= 1 && bytes <= 0x1p62) return static_cast<size_t>(bytes);
    bytes *= 1024;
  }
  throw CLI::ValidationError("--max-memory",
                             fmt::format("expected a size such as 512M or 2G, not '{}'", text));
}

inline std::pair<std::string, int64_t> parse_dimension(const std::string& text) {
  const size_t equals = text.rfind('=');
  const char* const end = text.data() + text.size();
  int64_t size = -1;
  if (equals == std::string::npos || equals == 0 ||
      std::from_chars(text.data() + equals + 1, end, size).ptr != end || size < 0) {
    throw CLI::ValidationError("--dim", fmt::format("expected NAME=SIZE, such as batch=8, not '{}'", text));
  }
  return {text.substr(0, equals), size};
}

/// Adds --max-memory, --timeout and --max-depth.
inline void add_limit_flags(CLI::App& command, RunOptions& limits) {
  command
      .add_option_function<std::string>(
          "--max-memory", [&limits](const std::string& text) { limits.max_memory = parse_size(text); },
          "Fail a run that needs more than this, weights apart: 512M, 2G")
      ->type_name("SIZE");
  command.add_option("--timeout", limits.timeout_seconds, "Fail a run that takes longer than this")
      ->transform(number_between(0, 1e9))
      ->type_name("SECONDS");
  command
      .add_option("--max-depth", limits.max_call_depth,
                  fmt::format("Fail a run whose calls nest deeper (default {})", limits.max_call_depth))
      ->transform(number_between(1, 1e18))
      ->type_name("N");
}

/// Adds -i, --fill and --seed.
inline void add_input_flags(CLI::App& app, InputOptions& options) {
  app.add_option("-i,--input", options.inputs,
                 "[NAME=]FILE.npy, FILE.json or a literal; or FILE.npz, by name")
      ->type_name("INPUT")
      ->allow_extra_args(false);
  const std::map<std::string, Fill> fills = {
      {"zeros", Fill::Zeros}, {"ones", Fill::Ones}, {"random", Fill::Random}};
  app.add_option_function<std::string>(
         "--fill", [&options, fills](const std::string& name) { options.fill = fills.at(name); },
         "Make up the inputs that are not given")
      ->check(CLI::IsMember(fills).description(""))
      ->type_name("zeros|ones|random");
  app.add_option("--seed", options.seed, "Seed for random operators and --fill random (default 0)")
      ->transform(number_between(0, 0x1p64))
      ->type_name("N");
}

/// Adds --expect, --rtol and --atol.
inline void add_expect_flags(CLI::App& app, ResultOptions& options) {
  CLI::Option* expect = app.add_option("--expect", options.expected,
                                       "Fail unless the result matches this .npz, .npy or .json file")
                            ->type_name("FILE");
  const auto add_tolerance = [&](const char* flag, std::optional<double>& target, const char* help) {
    app.add_option_function<double>(
           flag, [&target](double value) { target = value; }, help)
        ->transform(number_between(0, 1e300))
        ->type_name("X")
        ->needs(expect);
  };
  add_tolerance("--rtol", options.tolerance.relative, "Relative tolerance for --expect");
  add_tolerance("--atol", options.tolerance.absolute, "Absolute tolerance for --expect");
}

/// Parses the command line. Returns an exit code if that ends the program: for help, or for bad usage.
inline std::optional<int> parse_flags(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(argc, argv);
    return std::nullopt;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> commands = app.get_subcommands();
    note(fmt::format("{0}: error: {1}\n  see `{0}{2} --help`\n", app.get_name(), error.what(),
                     commands.empty() ? "" : " " + commands.front()->get_name()));
    return kExitBadUsage;
  }
}

}  // namespace relay
