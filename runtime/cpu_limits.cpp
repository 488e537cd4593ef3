// Which CPUs, and how many, the process may use. Declared in thread_pool.h.

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <string>

#include "runtime/error.h"
#include "runtime/thread_pool.h"
#include "runtime/wording.h"

namespace relay {
namespace {

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

/// The quota, in CPUs, that one control group's folder sets.
double quota_in(const std::string& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : kUnlimited;
}

/// The least quota of this process's control group and those above it.
double cgroup_quota() {
  double least = kUnlimited;
  std::ifstream groups("/proc/self/cgroup");
  // Each line is "id:controllers:path". Version 2 names no controllers.
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string root = controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      least = std::min(least, quota_in(root + path));
    }
  }
  return least;
}

}  // namespace

int default_thread_count() {
  static const double quota = std::ceil(cgroup_quota());
  cpu_set_t allowed;
  const int cpus =
      sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : ThreadPool::kMaxThreads;
  return static_cast<int>(std::min<double>(cpus, quota));
}

void pin_current_thread(std::span<const int> cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) {
    if (cpu >= 0 && cpu < CPU_SETSIZE) CPU_SET(cpu, &set);
  }
  if (sched_setaffinity(0, sizeof set, &set) != 0)
    fail("this process may not run on CPU {}", comma_separated(cpus));
}

}  // namespace relay
