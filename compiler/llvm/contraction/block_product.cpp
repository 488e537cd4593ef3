// A *run* is the neighbours in a row that are rounded with one scale. Each run's sum is exact in int32.
//
//   in parallel, for each batch, block of rows and range of panels:
//     round the rows
//     for each panel, for each run:
//       unpack the levels into registers
//       for each row: sums += (levels * run - zero points * the run's sum) * scales * the run's scale
//     store epilogue(sums)
//
// The sums stay in the first-level cache, so one loop serves any number of rows. With few rows the time goes
// to reading the weights, and several distant panels take turns.

#include "compiler/llvm/contraction/block_product.h"

#include "compiler/llvm/contraction/even_split.h"
#include "compiler/llvm/contraction/matrix.h"
#include "compiler/llvm/encodings/panel_read.h"
#include "compiler/schedule/pack_panels.h"
#include "compiler/schedule/plan_blocks.h"

namespace relay::compiler::codegen {
namespace {

constexpr int kMaxRoundedRows = 64;
constexpr int kQuadBytes = 4;
constexpr double kTopRowLevel = 127;
/// With up to so many rows, this many panels take turns.
constexpr int kMaxStreamingRows = 8;
constexpr int kPanelStreams = 4;
constexpr int64_t kLevelFetchDistance = 1024;
static_assert(kMaxStreamingRows * kPanelStreams <= kMaxRoundedRows);

class BlockNest {
 public:
  BlockNest(Scope& scope, const ProductSchedule& schedule, const ProductShape& shape,
            const StridedMatrix& left, const Output& output)
      : scope_(scope),
        shape_(shape),
        left_(left),
        output_(output),
        kernel_(*schedule.block_kernel),
        layout_(shape, schedule, scope.code().target()),
        levels_(*layout_.encoding.levels),
        lanes_(scope.code().target().lanes),
        run_(rounded_run(*schedule.packing)),
        runs_(*shape.channels.constant() / run_),
        rows_(scope.emit(shape.rows)),
        blocks_(rows_, kMaxRoundedRows) {}

  void emit() {
    scratch_.reserve_label();
    rounded_ = scratch_.reserve(DType::Int8, min(rows_, kMaxRoundedRows) * runs_ * record_bytes());
    scratch_.allocate();
    const Value batches = scope_.emit(product(extents_of(shape_.batch)));
    const Value cycles =
        batches * max(rows_, 8) * layout_.panels * runs_ * (run_ * layout_.width / lanes_ / 5);
    const auto task = [&](Value begin, Value end, Value worker) {
      for_each_stretch(begin, end, layout_.panels, [&](Value index, Value first, Value stop) {
        Scope batch(scope_);
        const Value blocks = max(blocks_.count(), 1);
        bind_batch(batch, shape_.batch, index / blocks);
        const Rows rows = {blocks_.begin(index % blocks), blocks_.size(index % blocks),
                           scratch_.at(rounded_, worker)};
        scratch_.fill_once(worker, index, [&] { round_rows(batch, rows); });
        multiply_panels(batch, rows, first, stop);
      });
    };
    parallel_ranges(batches * blocks_.count() * layout_.panels, cycles, task, Tasks::OneForEachThread);
  }

 private:
  /// `records` is (run, row). A record is the run's levels in the order of the quads, its scale and its sum.
  struct Rows {
    Value first;
    Value count;
    Pointer records;
  };

  int record_bytes() const { return run_ + 8; }
  Pointer scale_in(Pointer record) const { return (record + run_).as(DType::Float32); }
  /// For symmetric weights, it is an int32 that has been multiplied by minus the middle level.
  Pointer sum_in(Pointer record) const {
    return (record + (run_ + 4)).as(levels_.zero_points != nullptr ? DType::Float32 : DType::Int32);
  }
  int quads_in_group() const { return layout_.encoding.group_depth / kQuadBytes; }

  void round_rows(Scope& outer, const Rows& rows) const {
    Scope scope(outer);
    const Matrix source = locate(scope, left_).from(rows.first, 0);
    loop(rows.count, [&](Value row) {
      loop(runs_, [&](Value run) {
        round_run(rows.records + (run * rows.count + row) * record_bytes(),
                  source.at(row, run * run_).load(run_));
      });
    });
  }

  void round_run(Pointer record, Value elements) const {
    // A sum with it rounds to a whole number, and ends in that integer.
    constexpr double kWholeSteps = 0x1.8p23;
    constexpr double kLeastRange = 0x1p-118;
    // As integers, the magnitudes of NaN and the infinities are the greatest.
    const Value largest = bitcast(DType::Float32, fold_lanes(bitcast(DType::Int32, abs(elements)), max));
    const Value range = max(largest, Value::number(DType::Float32, kLeastRange));
    const Value offset = Value::number(DType::Float32, kWholeSteps);
    const Value steps = bitcast(DType::Int32, elements * (Value(kTopRowLevel) / range) + offset) -
                        bitcast(DType::Int32, offset);
    std::vector<int> order;
    for (int i = 0; i < run_; ++i) {
      const int in_group = i % layout_.encoding.group_depth;
      order.push_back(i - in_group + in_group % kQuadBytes * quads_in_group() + in_group / kQuadBytes);
    }
    const Value bytes = cast(DType::Int8, steps);
    record.store(permute(bytes, bytes, order));
    // A run that is not finite makes its sums NaN.
    scale_in(record).store(range * (1 / kTopRowLevel) + largest * 0.0);
    const Value sum = sum_lanes(steps);
    sum_in(record).store(levels_.zero_points != nullptr ? cast(DType::Float32, -sum)
                                                        : sum * -(1 << (layout_.encoding.bits - 1)));
  }

  void multiply_panels(Scope& batch, const Rows& rows, Value first, Value end) const {
    const Pointer all_sums = Pointer::on_stack(DType::Float32, int64_t{kMaxRoundedRows} * layout_.width);
    const Value turns = ceil_div(end - first, select(rows.count <= kMaxStreamingRows, kPanelStreams, 1));
    const Value panel_sums = rows.count * layout_.width;
    loop(turns, [&](Value turn) {
      const Value streams = ceil_div(end - first - turn, turns);
      const auto for_each_panel = [&](const std::function<void(Value panel, Pointer sums)>& body) {
        loop(streams,
             [&](Value stream) { body(first + turn + stream * turns, all_sums + stream * panel_sums); });
      };
      zero_elements(all_sums, streams * panel_sums);
      loop(runs_, [&](Value run) {
        for_each_panel([&](Value panel, Pointer sums) { multiply_run(rows, panel, run, sums); });
      });
      for_each_panel([&](Value panel, Pointer sums) {
        output_.store_block(batch, {sums, layout_.width, rows.count, layout_.width}, layout_.width,
                            rows.first, panel * layout_.width);
      });
    });
  }

  void multiply_run(const Rows& rows, Value panel, Value run, Pointer sums) const {
    const Pointer side = scope_.code().buffer(shape_.right.buffer).as(DType::UInt8) + panel * layout_.bytes;
    const int64_t share = divide_up(layout_.bytes, runs_);
    for (int64_t offset = 0; offset < share; offset += kCacheLine)
      (side + (run * share + (layout_.side_bytes + kLevelFetchDistance + offset))).prefetch();

    // The levels of so many vectors of columns fill half of the registers.
    const int at_once = std::clamp(current_target().registers / 16, 1, layout_.width / lanes_);
    const Pointer body = side + (layout_.side_bytes + run * (run_ * step_bytes(layout_.encoding, layout_)));
    for (int column = 0; column < layout_.width; column += at_once * lanes_) {
      std::vector<Unpacked> vectors;
      for (int i = 0; i < at_once && column + i * lanes_ < layout_.width; ++i)
        vectors.push_back(unpack({layout_, side, body, run * run_, 0, 0, column + i * lanes_, lanes_}));
      loop(rows.count, [&](Value row) {
        add_row(rows.records + (run * rows.count + row) * record_bytes(), vectors,
                sums + (row * layout_.width + column));
      });
    }
  }

  /// One run of one vector of columns.
  struct Unpacked {
    std::vector<Value> quads;
    Value scales;
    Value zero_points;
  };

  Unpacked unpack(PanelRead read) const {
    Unpacked vector = {.scales = levels_.scales(read)};
    if (levels_.zero_points != nullptr) vector.zero_points = cast(DType::Float32, levels_.zero_points(read));
    for (int quad = 0; quad < run_ / kQuadBytes; ++quad) {
      read.group = quad / quads_in_group() * layout_.encoding.group_depth;
      read.in_group = quad % quads_in_group();
      vector.quads.push_back(levels_.quad(read));
    }
    return vector;
  }

  void add_row(Pointer record, std::span<const Unpacked> vectors, Pointer sums) const {
    std::vector<Value> row;
    for (int first = 0; first < run_; first += kQuadBytes)
      row.push_back(bitcast(DType::Int8, splat((record + first).as(DType::Int32).load(), lanes_)));
    const Value scale = scale_in(record).load();
    const Value sum = splat(sum_in(record).load(), lanes_);
    for (const Unpacked& vector : vectors) {
      const bool is_symmetric = !vector.zero_points.defined();
      Value products =
          cast(DType::Float32,
               kernel_.multiply(vector.quads, row, is_symmetric ? sum : Value::zero(DType::Int32, lanes_)));
      if (!is_symmetric) products = multiply_add(vector.zero_points, sum, products);
      sums.store(multiply_add(products, vector.scales * scale, sums.load(lanes_)));
      sums = sums + lanes_;
    }
  }

  Scope& scope_;
  const ProductShape& shape_;
  const StridedMatrix& left_;
  const Output& output_;
  const BlockKernel& kernel_;
  const PanelLayout layout_;
  const Encoding::Levels levels_;
  const int lanes_;
  const int run_;
  const int64_t runs_;
  const Value rows_;
  const EvenSplit blocks_;
  WorkerScratch scratch_;
  WorkerScratch::Region rounded_;
};

}  // namespace

void emit_block_product(Scope& outer, const ProductSchedule& schedule, const ProductShape& shape,
                        const StridedMatrix& left, const Output& output) {
  Scope scope(outer);
  BlockNest(scope, schedule, shape, left, output).emit();
}

}  // namespace relay::compiler::codegen
