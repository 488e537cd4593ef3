#include <algorithm>
#include <map>
#include <utility>

#include "runtime/file.h"
#include "runtime/wording.h"
#include "tools/cli/common/console.h"
#include "tools/cli/relay_vm/commands.h"
#include "tools/cli/relay_vm/json_report.h"
#include "tools/cli/relay_vm/prepared_call.h"
#include "vm/kernel_sites.h"
#include "vm/linked_program.h"

namespace relay {
namespace {

constexpr int64_t kMostProfiledRuns = 1000;
constexpr int64_t kMostTracedRuns = 10;
constexpr size_t kTraceBufferBytes = size_t{64} << 10;

/// A profile's totals as figures for one run.
class Report {
 public:
  Report(const Executable& executable, Profile profile)
      : program_(executable.program()), profile_(std::move(profile)) {
    if (const auto& library = executable.linked().library) arithmetic_ = library->arithmetic();
    arithmetic_.resize(program_.kernels.size(), "-");
    for (size_t i = 0; i < profile_.kernels.size(); ++i) {
      if (profile_.kernels[i].calls != 0) slowest_first_.push_back(i);
      kernel_nanoseconds_ += profile_.kernels[i].nanoseconds;
    }
    std::ranges::stable_sort(slowest_first_, std::greater(),
                             [&](size_t i) { return profile_.kernels[i].nanoseconds; });
  }

  void print_table(int threads) const {
    print(fmt::format("{:>10} {:>6} {:>8} {:>8} {:>7}  {:<8}  kernel\n", "ms/run", "share", "calls",
                      "GFLOP/s", "GB/s", "type"));
    for (const size_t index : slowest_first_) {
      const KernelProfile& kernel = profile_.kernels[index];
      print(fmt::format("{} {:>8.7g} {:>8.1f} {:>7.1f}  {:<8}  k{} {}\n", time_columns(kernel.nanoseconds),
                        per_run(kernel.calls), rate(kernel.flops, kernel), rate(kernel.bytes, kernel),
                        arithmetic_[index], index,
                        printable(program_.kernels[index].name + operator_list(program_.kernels[index]) +
                                  slowest_site(kernel))));
    }
    print(fmt::format("\n{}  all kernels\n", time_columns(kernel_nanoseconds_)));
    print(fmt::format("{}  VM, {:.0f} instructions\n", time_columns(profile_.vm_nanoseconds),
                      per_run(profile_.instructions)));
    print(fmt::format("{}  allocation\n", time_columns(profile_.allocation_nanoseconds)));
    print(fmt::format("{}  copies\n", time_columns(profile_.copy_nanoseconds)));
    print(fmt::format("{}  total\n", time_columns(profile_.total_nanoseconds)));
    print(fmt::format("\nruns: {}, threads: {}, peak memory apart from weights: {}\n", profile_.runs, threads,
                      format_bytes(static_cast<double>(profile_.peak_bytes))));
  }

  void print_json(int threads) const {
    const auto kernel_json = [this](size_t index) -> Json {
      const KernelProfile& kernel = profile_.kernels[index];
      return {{"number", index},
              {"name", program_.kernels[index].name},
              {"operators", program_.kernels[index].operators},
              {"arithmetic", arithmetic_[index]},
              {"calls", json_mean_count(per_run(kernel.calls))},
              {"time_ms", json_figure(milliseconds(kernel.nanoseconds))},
              {"share", json_figure(share(kernel.nanoseconds))},
              {"gflop_per_s", json_figure(rate(kernel.flops, kernel))},
              {"gb_per_s", json_figure(rate(kernel.bytes, kernel))},
              {"sites", json_list(kernel.sites, [this](const KernelSite& site) {
                 Json json = site_json(site);
                 json["time_ms"] = json_figure(milliseconds(site.nanoseconds));
                 return json;
               })}};
    };
    print_json_line({{"runs", profile_.runs},
                     {"threads", threads},
                     {"total_ms", json_figure(milliseconds(profile_.total_nanoseconds))},
                     {"kernel_ms", json_figure(milliseconds(kernel_nanoseconds_))},
                     {"vm_ms", json_figure(milliseconds(profile_.vm_nanoseconds))},
                     {"allocation_ms", json_figure(milliseconds(profile_.allocation_nanoseconds))},
                     {"copy_ms", json_figure(milliseconds(profile_.copy_nanoseconds))},
                     {"instructions", json_mean_count(per_run(profile_.instructions))},
                     {"peak_bytes", profile_.peak_bytes},
                     {"kernels", json_list(slowest_first_, kernel_json)}});
  }

  /// Writes Chrome's trace event format, whose times are in microseconds.
  void write_trace(const std::string& path) const {
    const Json process = {
        {"ph", "M"}, {"pid", 1}, {"tid", 1}, {"name", "process_name"}, {"args", {{"name", "relay-vm"}}}};
    Json calls = json_list(program_.kernels, [](const KernelInfo& kernel) -> Json {
      return {{"ph", "X"},
              {"cat", "kernel"},
              {"pid", 1},
              {"tid", 1},
              {"ts", 0},
              {"dur", 0},
              {"name", kernel.name},
              {"args", {{"operators", kernel.operators}}}};
    });
    std::map<const KernelSite*, Json> sites;
    // One document of a million events would take about a gigabyte, so they are written one at a time.
    OutputFile file(path);
    std::string text = R"({"traceEvents": [)" + json_line(process);
    for (const TraceEvent& event : profile_.trace) {
      Json& call = calls.at(event.kernel);
      const KernelSite& site = profile_.kernels[event.kernel].sites[event.site];
      const auto [described, is_new] = sites.try_emplace(&site);
      if (is_new) described->second = site_json(site);
      call["args"].update(described->second);
      call["ts"] = static_cast<double>(event.start_nanoseconds) / 1e3;
      call["dur"] = static_cast<double>(event.nanoseconds) / 1e3;
      text += ",\n" + json_line(call);
      if (text.size() >= kTraceBufferBytes) file.write(std::exchange(text, {}));
    }
    file.write(text + "]}\n");
    file.commit();
    if (profile_.trace.size() == Profile::kMaxTraceEvents) {
      note(fmt::format("the trace holds only the first {} kernel calls\n", profile_.trace.size()));
    }
  }

 private:
  double per_run(int64_t total) const {
    return static_cast<double>(total) / static_cast<double>(profile_.runs);
  }
  double milliseconds(int64_t nanoseconds) const { return per_run(nanoseconds) / 1e6; }
  double share(int64_t nanoseconds) const {
    return static_cast<double>(nanoseconds) /
           static_cast<double>(std::max<int64_t>(profile_.total_nanoseconds, 1));
  }
  /// In billions a second.
  static double rate(double amount, const KernelProfile& kernel) {
    return amount / static_cast<double>(std::max<int64_t>(kernel.nanoseconds, 1));
  }

  std::string time_columns(int64_t nanoseconds) const {
    return fmt::format("{:>10.4f} {:>5.1f}%", milliseconds(nanoseconds), 100 * share(nanoseconds));
  }

  Json site_json(const KernelSite& site) const {
    const SiteDescription description = describe(program_, site);
    return {{"source", description.place},
            {"fused_sources", description.fused_places},
            {"shapes", description.shapes}};
  }

  /// Equal layers share a kernel, so it may be called from many places.
  std::string slowest_site(const KernelProfile& kernel) const {
    const SiteDescription site =
        describe(program_, *std::ranges::max_element(kernel.sites, {}, &KernelSite::nanoseconds));
    std::string text = site.shapes.empty() ? "" : "  " + site.shapes;
    if (!site.place.empty()) text += "  at " + site.place;
    return kernel.sites.size() == 1 ? text : fmt::format("{} and {} more", text, kernel.sites.size() - 1);
  }

  /// Empty if the kernel's name already shows them all.
  static std::string operator_list(const KernelInfo& kernel) {
    const auto is_shown = [&](const std::string& name) {
      return kernel.name.find(name) != std::string::npos;
    };
    if (std::ranges::all_of(kernel.operators, is_shown)) return "";
    return "  (" + comma_separated(kernel.operators) + ")";
  }

  const Program& program_;
  Profile profile_;
  std::vector<std::string> arithmetic_;
  std::vector<size_t> slowest_first_;
  int64_t kernel_nanoseconds_ = 0;
};

}  // namespace

void profile_command(const CallOptions& call, const Repetition& repetition, bool json,
                     const std::string& trace_path) {
  PreparedCall prepared(call);
  const bool trace = !trace_path.empty();
  prepared.run();  // The first run also pays for faulting the weights in.
  prepared.vm().start_profiling(trace);
  prepared.repeat(repetition, trace ? kMostTracedRuns : kMostProfiledRuns);
  const Report report(*prepared.vm().executable(), prepared.vm().stop_profiling());
  if (trace) report.write_trace(trace_path);
  if (json) {
    report.print_json(prepared.vm().threads());
  } else {
    report.print_table(prepared.vm().threads());
  }
}

}  // namespace relay
