#pragma once

#include <string>
#include <vector>

namespace relay::compiler {

struct BenchmarkOptions {
  std::vector<std::string> shapes;
  std::string target = "native";
  int threads = 1;
  double seconds = 0.2;
  /// float32, bf16, int8, integer or run-time.
  std::string weights = "float32";
  bool dynamic = false;
  bool bf16 = false;
  bool cold = false;
  bool candidates = false;
  bool assembly = false;
};

/// Prints the peak, and a line for each shape and schedule.
void run_benchmark(const BenchmarkOptions& options);

}  // namespace relay::compiler
