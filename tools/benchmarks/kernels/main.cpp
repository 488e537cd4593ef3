#include <CLI/CLI.hpp>

#include "runtime/error.h"
#include "tools/benchmarks/kernels/benchmark.h"

int main(int argc, char** argv) {
  relay::compiler::BenchmarkOptions options;
  options.shapes = {"matmul:1024,1024,1024", "matmul:128,768,3072",     "matmul:1,768,3072",
                    "conv:56,64,64,3,1,1",   "conv:56,144,144,3,1,144", "attention:12,128,128,64"};
  CLI::App app("Times generated kernels against this CPU's measured multiply-add peak.");
  app.add_option("shapes", options.shapes,
                 "matmul[-gelu]:ROWS,DEPTH,COLUMNS, conv:SIDE,INPUTS,OUTPUTS,WINDOW,STRIDE,GROUPS or "
                 "attention:HEADS,ROWS,POSITIONS,DEPTH");
  app.add_option("--target", options.target, "One that this CPU can run");
  app.add_option("--threads", options.threads)->check(CLI::PositiveNumber);
  app.add_option("--seconds", options.seconds, "Time spent on each line");
  app.add_option("--weights", options.weights,
                 "integer makes both operands 8-bit; run-time leaves them unpacked")
      ->check(CLI::IsMember({"float32", "bf16", "int8", "integer", "run-time"}));
  app.add_flag("--dynamic", options.dynamic,
               "Leave the rows, the image's size or the lengths unknown to the compiler");
  app.add_flag("--bf16", options.bf16, "Round the operands, as --compute bf16 does");
  app.add_flag("--cold", options.cold, "Read the weights from memory on every call, as a large model does");
  app.add_flag("--candidates", options.candidates, "Time every candidate schedule");
  app.add_flag("--asm", options.assembly, "Print the assembly instead");
  CLI11_PARSE(app, argc, argv);
  try {
    relay::compiler::run_benchmark(options);
  } catch (const relay::Error& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
