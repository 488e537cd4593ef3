#include "tools/benchmarks/kernels/peak.h"

#include <algorithm>
#include <chrono>

namespace relay {
namespace {

constexpr int kChains = 12;
constexpr int kTurns = 20'000;
volatile float unknown = 0.5F;

using Floats4 [[gnu::vector_size(16)]] = float;
using Floats8 [[gnu::vector_size(32)]] = float;
using Floats16 [[gnu::vector_size(64)]] = float;

template <typename Vector>
[[gnu::always_inline]] inline void run_chains() {
  const Vector factor = Vector{} + unknown;
  Vector chains[kChains];
  for (Vector& chain : chains) chain = Vector{} + unknown;
  for (int turn = 0; turn < kTurns; ++turn) {
#pragma GCC unroll 12
    for (Vector& chain : chains) chain = chain * factor + factor;
  }
  Vector total{};
  for (const Vector& chain : chains) total += chain;
  for (size_t lane = 0; lane < sizeof(Vector) / sizeof(float); ++lane) unknown = total[lane] / (2 * kChains);
}

#if defined(__x86_64__)
[[gnu::target("avx512f")]] void run_16() { run_chains<Floats16>(); }
[[gnu::target("avx2,fma")]] void run_8() { run_chains<Floats8>(); }
#else
void run_16() { run_chains<Floats16>(); }
void run_8() { run_chains<Floats8>(); }
#endif
void run_4() { run_chains<Floats4>(); }

}  // namespace

double measure_peak(int lanes) {
  void (*const run)() = lanes == 16 ? run_16 : lanes == 8 ? run_8 : run_4;
  std::chrono::duration<double> least = std::chrono::hours(1);
  for (int attempt = 0; attempt < 300; ++attempt) {
    unknown = 0.5F;
    const auto start = std::chrono::steady_clock::now();
    run();
    least = std::min<std::chrono::duration<double>>(least, std::chrono::steady_clock::now() - start);
  }
  return 2.0 * lanes * kChains * kTurns / least.count();
}

}  // namespace relay
