#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/file.h"
#include "tools/cli/common/console.h"
#include "tools/cli/relay_vm/commands.h"
#include "tools/cli/relay_vm/json_report.h"
#include "tools/cli/relay_vm/prepared_call.h"

namespace relay {
namespace {

/// Keeps the list of times from showing in the peak memory.
constexpr int64_t kMostRuns = 100'000;

/// getrusage() would not do: its figure carries over from the process that started this one.
double peak_resident_mebibytes() {
  constexpr std::string_view kField = "VmHWM:";
  const std::string status = read_file("/proc/self/status");
  const size_t at = status.find(kField);
  return at == std::string::npos ? NAN : std::strtod(&status[at + kField.size()], nullptr) / 1024;
}

std::string describe_input(const Parameter& parameter, const ObjectRef& value, const TypeTable& types) {
  const auto* tensor = value.as<NDArray::Container>();
  return fmt::format("%{}: {}", parameter.name,
                     tensor != nullptr ? format_tensor_type(tensor->dtype(), tensor->shape())
                                       : to_string(types, parameter.type));
}

}  // namespace

void bench_command(const CallOptions& call, const Repetition& repetition, bool json) {
  PreparedCall prepared(call);
  const double first = prepared.repeat({.runs = 1}, 1).front();
  const double warm_up_seconds = repetition.seconds / 10;
  if (first < warm_up_seconds * 1000) prepared.repeat({.seconds = warm_up_seconds, .least_runs = 1}, 100);

  std::vector<double> times = prepared.repeat(repetition, kMostRuns);
  std::ranges::sort(times);
  const size_t runs = times.size();
  const double median = (times[(runs - 1) / 2] + times[runs / 2]) / 2;
  const double p99 = times[((runs * 99) - 1) / 100];
  const double mean = std::accumulate(times.begin(), times.end(), 0.0) / static_cast<double>(runs);
  const double peak = peak_resident_mebibytes();

  std::vector<std::string> inputs;
  for (const Parameter& parameter : prepared.function().signature.parameters) {
    inputs.push_back(
        describe_input(parameter, prepared.arguments()[inputs.size()], prepared.program().types));
  }
  if (json) {
    print_json_line({{"function", prepared.function().name},
                     {"inputs", inputs},
                     {"threads", prepared.vm().threads()},
                     {"runs", runs},
                     {"median_ms", json_figure(median)},
                     {"mean_ms", json_figure(mean)},
                     {"min_ms", json_figure(times.front())},
                     {"p99_ms", json_figure(p99)},
                     {"max_ms", json_figure(times.back())},
                     {"load_ms", json_figure(prepared.load_milliseconds())},
                     {"first_run_ms", json_figure(first)},
                     {"peak_rss_mb", json_figure(peak)}});
    return;
  }
  for (const std::string& input : inputs) print(fmt::format("input        {}\n", input));
  print(fmt::format("threads      {}\nruns         {}\n", prepared.vm().threads(), runs));
  const int decimals = median < 0.1 ? 5 : 3;
  for (const auto& [label, milliseconds] : {std::pair{"median", median},
                                            {"min", times.front()},
                                            {"p99", p99},
                                            {"load", prepared.load_milliseconds()},
                                            {"first run", first}}) {
    print(fmt::format("{:<13}{:.{}f} ms\n", label, milliseconds, decimals));
  }
  print(fmt::format("peak memory  {:.1f} MiB\n", peak));
}

}  // namespace relay
