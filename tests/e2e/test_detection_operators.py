"""Non-maximum suppression and its companions, on boxes whose overlaps are plain to see."""

import numpy as np
from harness import f32, i32, i64

# Boxes 0 and 1 overlap by 9/11, as do 2 and 3. Box 4 is alone.
BOXES = f32([[0, 0, 10, 10], [1, 0, 11, 10], [20, 0, 30, 10], [31, 10, 21, 0], [50, 50, 60, 60]])


def test_suppression_of_labelled_rows(program):
    rows = np.column_stack([f32([0, 0, 0, 1, 0]), f32([0.5, 0.9, 0.8, 0.7, 0.95]), BOXES])
    nothing = np.full(6, -1, np.float32)
    inputs = f"{program.input(rows[None])}, {program.input(i32([4]))}, {program.input(i32([[10, 11, 12, 13, 14]]))}"
    call = f"vision.non_max_suppression({inputs}, "
    program.expect(call + "-1, 0.5f)", i32([[11, 12, 13, -1, -1]]), i32([[3]]))
    program.expect(call + "1, 0.5f)", i32([[11, -1, -1, -1, -1]]), i32([[1]]))
    program.expect(call + "-1, 0.9f, top_k=2)", i32([[11, 12, -1, -1, -1]]), i32([[2]]))
    program.expect(call + "-1, 0f)", i32([[10, 11, 12, 13, -1]]), i32([[4]]))
    program.expect(
        call + "-1, 0.5f, force_suppress=True, return_indices=False, invalid_to_bottom=True)",
        f32([[rows[1], rows[2], nothing, nothing, nothing]]),
    )
    program.check()


def test_suppression_by_class(program):
    scores = f32([[[0.5, 0.9, 0.8, 0.7, 0.1], [0.6, 0.3, 0.1, 0.1, 0.95]]])
    boxes = program.input(BOXES[None])
    call = f"vision.all_class_non_max_suppression({boxes}, {program.input(scores)}, 5, 0.5f, 0.2f"
    kept = np.pad(i64([[0, 0, 1], [0, 0, 2], [0, 1, 4], [0, 1, 0]]), [(0, 6), (0, 0)])
    program.expect(call + ")", kept, i64([4]))
    kept_scores = f32([[0.9, 0.8, 0.95, 0.6] + [0] * 6])
    program.expect(call + ', output_format="tensorflow")', kept[None, :, 1:], kept_scores, i64([4]))

    with_background = np.pad(scores.transpose(0, 2, 1), [(0, 0), (0, 0), (1, 0)], constant_values=1)
    program.expect(
        f"vision.regular_non_max_suppression({boxes}, {program.input(with_background)}, num_classes=2,"
        " max_detections_per_class=1, max_detections=3, iou_threshold=0.5f, score_threshold=0.2f)",
        f32([[BOXES[4], BOXES[1], [0] * 4]]),
        f32([[1, 0, 0]]),
        f32([[0.95, 0.9, 0]]),
        i32([2]),
    )
    none = f"{program.input(BOXES[None, :0])}, {program.input(scores[..., :0])}"
    program.expect(
        f"vision.all_class_non_max_suppression({none}, 5, 0.5f, 0.2f)", kept[:0], i64([0])
    )
    program.check()


def test_decoding_anchors(program):
    probabilities = program.input(f32([[[0.9, 0.1], [0.05, 0.2], [0.05, 0.7]]]))
    predictions = program.input(f32([[0, 0, 0, 0, 1, -1, 0, 5 * np.log(2)]]))
    anchors = program.input(f32([[[0, 0, 1, 1], [0.2, 0.2, 0.4, 0.6]]]))
    program.expect(
        f"vision.multibox_transform_loc({probabilities}, {predictions}, {anchors}, threshold=0.1f)",
        f32([[[1, 0.7, 0.22, 0, 0.42, 0.76], [-1] * 6]]),
        i32([1]),
    )
    program.check()
