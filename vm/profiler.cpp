#include "vm/profiler.h"

#include <chrono>
#include <utility>

#include "vm/opcodes.h"

namespace relay {
namespace {

int64_t now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double evaluate(const CostFormula& formula, const int64_t* sizes) {
  double sum = 0;
  for (const CostTerm& term : formula) {
    double product = term.coefficient;
    for (const uint32_t size : term.sizes) product *= static_cast<double>(sizes[size]);
    sum += product;
  }
  return sum;
}

}  // namespace

Profiler::Profiler(const Program& program, bool trace) : program_(program), trace_(trace), origin_(now()) {
  profile_.kernels.resize(program.kernels.size());
}

void Profiler::start_run() {
  ++profile_.runs;
  total_ = &profile_.vm_nanoseconds;
  last_switch_ = now();
}

void Profiler::step(const uint32_t* pc, const int64_t* sizes) {
  ++profile_.instructions;
  int64_t* next = &profile_.vm_nanoseconds;
  switch (static_cast<Opcode>(*pc)) {
    case Opcode::CallKernel:
      switch_to(&profile_.kernels[pc[1]].nanoseconds, sizes);
      call_ = pc;
      return;
    case Opcode::Arena:
    case Opcode::ArenaExtend:
    case Opcode::Allocate:
    case Opcode::Drop: next = &profile_.allocation_nanoseconds; break;
    case Opcode::Unshare:
    case Opcode::RefUnshare:
    case Opcode::Append: next = &profile_.copy_nanoseconds; break;
    default: break;
  }
  if (next != total_) switch_to(next, sizes);
}

void Profiler::end_run(const int64_t* sizes) { switch_to(nullptr, sizes); }

void Profiler::switch_to(int64_t* next, const int64_t* sizes) {
  const int64_t start = std::exchange(last_switch_, now());
  const int64_t elapsed = last_switch_ - start;
  *std::exchange(total_, next) += elapsed;
  profile_.total_nanoseconds += elapsed;
  if (call_ == nullptr) return;

  const uint32_t* const call = std::exchange(call_, nullptr);
  const uint32_t kernel = call[1];
  KernelProfile& totals = profile_.kernels[kernel];
  const auto [site, is_new] = site_numbers_.try_emplace(call, totals.sites.size());
  if (is_new) totals.sites.push_back({call, {sizes, sizes + program_.kernels[kernel].sizes}});
  totals.sites[site->second].nanoseconds += elapsed;
  ++totals.calls;
  totals.flops += evaluate(program_.kernels[kernel].flops, sizes);
  totals.bytes += evaluate(program_.kernels[kernel].bytes, sizes);
  if (trace_ && profile_.trace.size() < Profile::kMaxTraceEvents) {
    profile_.trace.push_back({kernel, site->second, start - origin_, elapsed});
  }
}

}  // namespace relay
