#include "compiler/llvm/contraction/unit_output.h"

namespace relay::compiler::codegen {

UnitOutput::UnitOutput(const Output& output, const UnitRows& rows, const MicroKernel& micro)
    : output_(output),
      rows_(rows),
      micro_(micro),
      lanes_(current_target().lanes),
      width_(micro.unit->vectors * lanes_),
      first_(0),
      count_(0),
      panel_(0),
      address_(0),
      factor_(Value::number(DType::Float32, 1)),
      flaws_(Value::zero(DType::Int32, lanes_)),
      is_mended_(false) {}

void UnitOutput::hold(const UnitRows::Positions& positions, Value panel, Pointer sums) const {
  first_.set(positions.first);
  count_.set(positions.count);
  panel_.set(panel);
  address_.set(address_of(sums));
  if (micro_.unit->parts) factor_.set(micro_.unit->parts->sum_factor);
  flaws_.set(0);
  is_mended_.set(false);
}

void UnitOutput::store_share(Scope& scope, Value part, Value parts) const {
  const auto unscale = [this](Value scaled) {
    flaws_.set(flaws_.get() | non_finite_lanes(scaled));
    return micro_.unit->parts->sum_factor == 1 ? scaled : scaled * factor_.get();
  };
  const Value share = ceil_div(micro_.unit->rows, parts);
  const Value first = part * share;
  when(first < count_.get(), [&] {
    const UnitRows::Positions positions = {first_.get() + first, min(count_.get() - first, share)};
    rows_.for_each_output(positions, [&](Value offset, Value count, Value row) {
      const Pointer start = pointer_at(address_.get(), micro_.accumulator) + (first + offset) * width_;
      Output::Sums sums = {start, width_, count, width_};
      if (micro_.unit->parts) sums.adjust = unscale;
      output_.store_block(scope, sums, width_, row, panel_.get() * width_);
    });
  });
}

Value UnitOutput::mend(const Sum& sum_on_vectors) const {
  if (!micro_.unit->parts) return false;
  const Value has_failed = any_lane(flaws_.get() != 0) & ~is_mended_.get();
  when(has_failed, [&] {
    const Pointer sums = Pointer::on_stack(micro_.accumulator, int64_t{micro_.unit->rows} * width_);
    sum_on_vectors({first_.get(), count_.get()}, panel_.get(), sums);
    address_.set(address_of(sums));
    factor_.set(1.0);
    is_mended_.set(true);
  });
  return has_failed;
}

}  // namespace relay::compiler::codegen
