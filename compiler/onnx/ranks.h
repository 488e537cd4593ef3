#pragma once

// A tensor has a fixed rank, so a value whose rank only the run knows is of a data type, with a constructor
// for each rank that it may have:
//
//   type OnnxRanks_1_2[A1, A2] { OnnxRank1(A1), OnnxRank2(A2) }
//
// Such a value has an open rank. The types are added to the module when first needed.

#include "compiler/ir/var.h"

namespace relay::compiler::onnx {

bool has_open_rank(const Type& type);

/// The tensor types that a value may have, by rising rank: one for a tensor, and none for a container.
std::vector<TensorType> rank_cases(const Type& type);
bool has_case(const Type& type, int rank);

/// The type that has these cases, whose ranks rise. If it is `for_host`, its values are the tensors
/// themselves, and nothing can ask for their rank.
Type open_rank_type(Module& module, const std::vector<TensorType>& cases, bool for_host = false);

/// A tensor or a value of open rank, as a value of `type`. The run fails with `failure` if that has no case
/// for its rank.
Var with_open_rank(Var value, const Type& type, std::string_view failure = "a rank has changed");

/// The rank of a value of open rank.
Dim rank_of(Var value);
/// The tensor in a value of open rank. The run fails with `failure` if it has another rank.
Var with_rank(Var value, int rank, std::string_view failure);
/// The tensor in the value, if it is known which it holds; otherwise the value.
Var with_known_rank(Var value);

}  // namespace relay::compiler::onnx
