// What follows an object detector: decoding boxes, filtering them, and non-maximum suppression.

#include <limits>

#include "compiler/ops/common.h"
#include "compiler/ops/image/suppression.h"
#include "compiler/ops/reduction/sorting.h"

namespace relay::compiler {
namespace {

constexpr double kLowest = -std::numeric_limits<double>::infinity();

/// x[i, positions[i, j], ...].
Value take_rows(Builder& b, Value x, Value positions) {
  return b.call("take", {x, positions}, {{"axis", 1}, {"batch_dims", 1}});
}

/// Whether j < counts[i], for each i and each j up to `length`.
Value leading(Builder& b, Value counts, const Dim& length) {
  const Value column = core::reshape(b, core::cast(b, counts, DType::Int64), {product(b.shape(counts)), 1});
  return b.call("less", {core::iota(b, length), column});
}

/// `x` with `fill` in each row x[i, j, ...] where the mask is false.
Value mask_rows(Builder& b, Value x, Value mask, double fill) {
  const Value spread = b.call("expand_dims", {mask}, {{"axis", 2}, {"num_newaxis", b.rank(x) - 2}});
  return b.call("where", {spread, x, b.scalar(b.dtype(x), fill)});
}

/// Moves the chosen rows to the front, and fills the rest.
Value compact(Builder& b, Value x, const Partition& chosen, double fill) {
  return mask_rows(b, take_rows(b, x, chosen.positions), leading(b, chosen.counts, b.shape(x)[1]), fill);
}

Value columns(Builder& b, Value data, int64_t first, int64_t count) {
  const Shape& shape = b.shape(data);
  expect_rank(shape, 3, "data");
  b.require(first >= 0 && shape[2] - count >= first, "has no column {} in {}", Dim(first) + (count - 1),
            shape);
  return core::slice_axis(b, data, 2, first, count);
}

Value column(Builder& b, Value data, int64_t index) {
  const Value values = columns(b, data, index, 1);
  return core::reshape(b, values, part(b.shape(data), 0, 2));
}

Value both(Builder& b, Value first, Value second) { return b.call("logical_and", {first, second}); }
Value either(Builder& b, Value first, Value second) { return b.call("logical_or", {first, second}); }
Value unit_axis(Builder& b, Value x, int axis) { return b.call("expand_dims", {x}, {{"axis", axis}}); }

Value get_valid_counts(Builder& b, const Values& args, const Attrs& attrs) {
  const Value data = args[0];
  Value valid = b.call("greater",
                       {column(b, data, attrs.integer("score_index")), as_scalar(b, args[1], b.dtype(data))});
  if (const int64_t id = attrs.integer("id_index"); id >= 0)
    valid = both(b, valid, with_number(b, "greater_equal", column(b, data, id), 0));
  const Partition chosen = true_positions(b, valid);
  const Value positions = mask_rows(b, chosen.positions, leading(b, chosen.counts, b.shape(data)[1]), -1);
  return b.tuple({to_int32(b, chosen.counts), compact(b, data, chosen, -1), to_int32(b, positions)});
}

/// The arguments are the data, the valid counts, the boxes' indices, the limit and the overlap. As in TVM, an
/// overlap that is not positive leaves the data as it is, and a box whose score is not positive goes
/// untested.
Value non_max_suppression(Builder& b, const Values& args, const Attrs& attrs) {
  const Value unsorted_scores = column(b, args[0], attrs.integer("score_index"));
  const Shape& shape = b.shape(unsorted_scores);
  const DType dtype = b.dtype(args[0]);
  const Value overlap = as_scalar(b, args[4], dtype);
  const Value active = with_number(b, "greater", overlap, 0);
  Value valid = leading(b, args[1], shape[1]);
  const Value order =
      top_k(b, mask_rows(b, unsorted_scores, both(b, valid, active), kLowest), 1, shape[1], false).indices;
  const Value data = take_rows(b, args[0], order);
  const Value scores = column(b, data, attrs.integer("score_index"));
  const Value inactive = b.call("logical_not", {active});
  if (const int64_t k = attrs.integer("top_k"); k > 0)
    valid = both(b, valid, either(b, inactive, leading(b, b.from_dim(k), shape[1])));
  const Value tested = both(b, both(b, valid, active), with_number(b, "greater", scores, 0));

  std::optional<Value> labels;
  if (const int64_t id = attrs.integer("id_index"); id >= 0) labels = column(b, data, id);
  // Forced suppression gives all valid boxes one label.
  if (labels && attrs.flag("force_suppress")) labels = with_number(b, "minimum", *labels, 0);
  const Value given_limit = as_scalar(b, args[3], DType::Int64);
  const Value limit =
      b.call("where", {with_number(b, "less", given_limit, 0), b.from_dim(shape[1] + 1), given_limit});
  const Survivors survivors =
      suppress(b, {columns(b, data, attrs.integer("coord_start"), 4), unit_axis(b, scores, 1),
                   unit_axis(b, tested, 1), limit, overlap, true, labels});
  Value kept = core::reshape(b, survivors.kept, shape);
  const Value has_room =
      b.call("less", {core::reduce(b, core::cast(b, kept, DType::Int64), "sum", {1}, true), limit});
  kept = either(b, kept,
                both(b, both(b, valid, b.call("logical_not", {tested})), either(b, has_room, inactive)));

  if (attrs.flag("return_indices")) {
    const Value indices = take_rows(b, to_int32(b, args[2]), order);
    const Partition chosen = true_positions(b, both(b, kept, with_number(b, "greater_equal", indices, 0)));
    return b.tuple({compact(b, indices, chosen, -1), unit_axis(b, to_int32(b, chosen.counts), 1)});
  }
  const Value result = mask_rows(b, data, kept, -1);
  if (!attrs.flag("invalid_to_bottom")) return result;
  return compact(b, result, true_positions(b, with_number(b, "greater_equal", column(b, result, 0), 0)), -1);
}

/// The survivors of each image, class by class: (images, classes * n) of classes, boxes and scores.
struct ImageSurvivors {
  ImageSurvivors(Builder& b, const Survivors& survivors, Value all_scores) {
    const Shape& shape = b.shape(survivors.ranking);
    const Shape merged{shape[0], shape[1] * shape[2]};
    boxes = core::reshape(b, survivors.ranking, merged);
    valid = with_number(b, "greater_equal", boxes, 0);
    classes =
        core::reshape(b, core::broadcast_to(b, unit_axis(b, core::iota(b, shape[1]), 1), shape), merged);
    scores = core::reshape(b, b.call("gather", {all_scores, survivors.ranking}, {{"axis", 2}}), merged);
  }

  Value valid, classes, boxes, scores;
};

Value all_class_suppression(Builder& b, const Values& args, const Attrs& attrs) {
  const Value scores = args[1];
  expect_rank(b.shape(scores), 3, "scores");
  const Value overlap = as_scalar(b, args[3], b.dtype(args[0]));
  const Value eligible = both(b, b.call("greater", {scores, as_scalar(b, args[4], b.dtype(scores))}),
                              with_number(b, "greater", overlap, 0));
  const Value given_limit = as_scalar(b, args[2], DType::Int64);
  const Value limit = b.call(
      "where", {with_number(b, "greater", given_limit, 0), given_limit, b.from_dim(b.shape(scores)[2])});
  const Survivors survivors = suppress(b, {args[0], scores, eligible, limit, overlap, true});
  if (attrs.choice("output_format", {"onnx", "tensorflow"}) == 0) {
    const Detections detections = list_survivors(b, survivors);
    return b.tuple({detections.rows, detections.count});
  }
  const ImageSurvivors found(b, survivors, scores);
  const Partition chosen = true_positions(b, found.valid);
  const Value pairs = b.call("stack", {b.tuple({found.classes, found.boxes})}, {{"axis", 2}});
  return b.tuple({compact(b, pairs, chosen, 0), compact(b, found.scores, chosen, 0), chosen.counts});
}

/// TensorFlow Lite's form: scores are (images, boxes, background classes and classes).
Value regular_suppression(Builder& b, const Values& args, const Attrs& attrs) {
  expect_rank(b.shape(args[1]), 3, "scores");
  const Dim all_classes = b.shape(args[1])[2];
  const int64_t classes = positive(attrs, "num_classes");
  const int64_t wanted = positive(attrs, "max_detections");
  b.require(all_classes >= classes, "has num_classes={}, but scores for {}", classes, all_classes);
  const Value scores =
      core::transpose(b, core::slice_axis(b, args[1], 2, all_classes - classes, classes), {0, 2, 1});
  const Value eligible = with_number(b, "greater_equal", scores, attrs.number("score_threshold"));
  const ImageSurvivors found(
      b,
      suppress(b, {args[0], scores, eligible, b.from_dim(attrs.dim("max_detections_per_class")),
                   b.scalar(DType::Float32, attrs.number("iou_threshold"))}),
      scores);

  const Dim taken = min(b.shape(found.scores)[1], wanted);
  const Value best = top_k(b, mask_rows(b, found.scores, found.valid, kLowest), 1, taken, false).indices;
  const Value order = core::pad(b, best, {0, 0}, {0, wanted - taken}, "constant", b.from_dim(0));
  const Value survivors = core::reduce(b, core::cast(b, found.valid, DType::Int64), "sum", {1}, false);
  const Partition chosen{order, b.call("minimum", {survivors, b.from_dim(wanted)})};
  const Value valid = leading(b, chosen.counts, wanted);
  return b.tuple({mask_rows(b, take_rows(b, args[0], take_rows(b, found.boxes, order)), valid, 0),
                  core::cast(b, mask_rows(b, take_rows(b, found.classes, order), valid, 0), DType::Float32),
                  mask_rows(b, take_rows(b, found.scores, order), valid, 0), to_int32(b, chosen.counts)});
}

/// Moves and scales each anchor (1, n, 4) by its four predictions (images, 4 * n).
Tensor decode_boxes(TensorCall& call) {
  const Tensor predictions = call.inputs[0];
  const Tensor anchors = call.inputs[1];
  expect_rank(predictions.shape, 2, "predictions");
  expect_rank(anchors.shape, 3, "anchors");
  expect_float(anchors.dtype, "anchors");
  expect_same_type(predictions.dtype, anchors.dtype, "predictions and anchors");
  const Dim n = anchors.shape[1];
  call.require(same_shape(anchors.shape, Shape{1, n, 4}) && equal(predictions.shape[1], n * 4),
               "cannot pair predictions {} with anchors {}", predictions.shape, anchors.shape);
  const std::vector<double> variances = call.attrs.numbers("variances");
  if (variances.size() != 4) fail("needs 4 variances, not {}", variances.size());
  return {anchors.dtype, {predictions.shape[0], n, 4}, [=](const Indices& at) {
            const Expr axis = floor_mod(at[2], 2);
            const auto predicted = [&](int first) {
              const Expr value = predictions(at[0], at[1] * 4 + axis + first);
              return select(axis == 0, value * variances[first], value * variances[first + 1]);
            };
            const Expr low = anchors(0, at[1], axis);
            const Expr high = anchors(0, at[1], axis + 2);
            const Expr center = predicted(0) * (high - low) + (low + high) * 0.5;
            const Expr radius = exp(predicted(2)) * (high - low) * 0.5;
            return select(at[2] < 2, center - radius, center + radius);
          }};
}

/// Gives rows of class, score and box, and how many of them are valid.
Value multibox_transform_loc(Builder& b, const Values& args, const Attrs& attrs) {
  const Shape& shape = b.shape(args[0]);
  expect_rank(shape, 3, "class probabilities");
  const bool keep_background = attrs.flag("keep_background");
  const int skipped = keep_background ? 0 : 1;
  b.require(shape[1] > skipped, "needs more than {} classes", skipped);
  const Value probabilities = core::slice_axis(b, args[0], 1, skipped, shape[1] - skipped);
  const Value scores = core::reduce(b, probabilities, "max", {1}, false);
  const Value confident = with_number(b, "greater_equal", scores, attrs.number("threshold"));
  const Value classes = mask_rows(
      b, core::cast(b, b.call("argmax", {probabilities}, {{"axis", 1}}), b.dtype(scores)), confident, 0);
  Value boxes = b.call("prim.decode_boxes", {args[1], args[2]}, {{"variances", attrs.get("variances")}});
  if (attrs.flag("clip")) boxes = b.call("clip", {boxes}, {{"a_min", 0.0}, {"a_max", 1.0}});
  const Value rows = core::concat(b, {unit_axis(b, classes, 2), unit_axis(b, scores, 2), boxes}, 2);
  const Partition chosen =
      true_positions(b, either(b, confident, b.scalar(DType::Bool, keep_background ? 1 : 0)));
  return b.tuple({compact(b, rows, chosen, -1), to_int32(b, chosen.counts)});
}

}  // namespace

void define_detection_ops(OpTable& ops) {
  ops.add("prim.decode_boxes", 2)
      .describes("predictions, anchors",
                 "Moves and scales each anchor of (1, n, 4) by its four predictions in (images, 4 * n).")
      .attr("variances")
      .computes(decode_boxes);

  ops.add("vision.get_valid_counts", 2)
      .describes("data, score_threshold",
                 "Keeps the rows of (images, boxes, columns) whose score exceeds the threshold and whose "
                 "class is not negative, and gives (counts, those rows, their indices), padded with -1.")
      .attr("score_threshold", std::nullopt)
      .attr("id_index", 0)
      .attr("score_index", 1)
      .decomposes(get_valid_counts);
  ops.add("vision.non_max_suppression", 5)
      .describes("data, valid_counts, indices, max_output_size, iou_threshold",
                 "Drops each box that overlaps a better one of its class, from what "
                 "`vision.get_valid_counts` gives.")
      .warns(
          "By default the result is (indices padded with -1, counts). `return_indices=False` gives the rows "
          "by falling score, with -1 in those dropped.")
      .attr("force_suppress", false)
      .attr("top_k", -1)
      .attr("coord_start", 2)
      .attr("score_index", 1)
      .attr("id_index", 0)
      .attr("return_indices", true)
      .attr("invalid_to_bottom", false)
      .decomposes(non_max_suppression);
  ops.add("vision.all_class_non_max_suppression", 5)
      .describes("boxes, scores, max_per_class, iou_threshold, score_threshold",
                 "Suppresses overlapping boxes of (images, n, 4) for each class of (images, classes, n), and "
                 "gives (rows of image, class and box, their count), or with \"tensorflow\" (pairs of class "
                 "and box, scores, counts) for each image.")
      .warns("The results are padded with zeros: only the counted rows are detections.")
      .attr("output_format", "onnx")
      .decomposes(all_class_suppression);
  ops.add("vision.regular_non_max_suppression", 2)
      .describes(
          "boxes, scores",
          "Suppresses overlapping boxes of (images, n, 4) for the last `num_classes` classes of (images, n, "
          "classes), and gives each image's best as (boxes, classes, scores, counts), padded with zeros.")
      .attr("max_detections_per_class")
      .attr("max_detections")
      .attr("num_classes")
      .attr("iou_threshold")
      .attr("score_threshold")
      .decomposes(regular_suppression);
  ops.add("vision.multibox_transform_loc", 3)
      .describes("class_probabilities, predictions, anchors",
                 "Decodes an SSD detector's predictions against its anchors, and gives (rows of class, score "
                 "and box, how many are valid in each image).")
      .attr("clip", true)
      .attr("threshold", 0.01)
      .attr("variances", list({0.1, 0.1, 0.2, 0.2}))
      .attr("keep_background", false)
      .decomposes(multibox_transform_loc);
}

}  // namespace relay::compiler
