#pragma once

// Everything that a .rvm file holds, as plain data. The compiler fills a Program in and saves it; an
// Executable is one that has been read back and verified.

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/ndarray.h"
#include "vm/type_table.h"

namespace relay {

/// Where in the source the instructions from `offset` on came from.
struct CodeLocation {
  uint32_t offset = 0;
  uint32_t source = 0;  ///< Index of a string: a file's name, or a node's where the source has no lines.
  uint32_t line = 0;    ///< From 1; 0 if there is none.
  uint32_t column = 0;
  /// In an inlined function: 1 more than the index of its name, and the next location, which has the same
  /// offset, is that of its call. Otherwise 0.
  uint32_t inlined = 0;
};

/// Something that listings and errors say of the instruction at `offset`.
struct CodeNote {
  enum class Kind : uint32_t {
    Result,      ///< The name of a value that it makes, without the "%".
    FusedPlace,  ///< Another line or node that its kernel computes.
    Remark,      ///< A sentence on why the code is there.
  };

  uint32_t offset = 0;
  Kind kind = Kind::Result;
  uint32_t text = 0;  ///< Index of a string.
};

/// The text of a line that some CodeLocation names. `source` and `text` are indices of strings.
struct SourceLine {
  uint32_t source = 0;
  uint32_t line = 0;
  uint32_t text = 0;
};

struct FunctionInfo {
  std::string name;  ///< Without the "@".
  Signature signature;
  bool exported = false;  ///< Whether a host may call it by name.
  /// The values that a closure of this function holds. They arrive in the registers after the parameters.
  uint32_t captures = 0;
  uint32_t registers = 0;
  std::vector<uint32_t> code;
  std::vector<CodeLocation> locations;  ///< In order of offset.
  std::vector<CodeNote> notes;          ///< The same.
};

/// `coefficient` times the product of some of a kernel's sizes, which are given by position and may repeat.
struct CostTerm {
  double coefficient = 0;
  std::vector<uint32_t> sizes;
};

/// A sum of terms.
using CostFormula = std::vector<CostTerm>;

/// A step of a stack machine that ends with the lengths of a buffer's axes on its stack.
struct ShapeStep {
  /// `number` is a constant to push, the position of a kernel's size to push, or a BinaryOp on the top two.
  enum class Kind : int64_t { Constant, Size, Binary };

  Kind kind = Kind::Constant;
  int64_t number = 0;
};

struct BufferType {
  DType dtype = DType::Float32;
  std::vector<ShapeStep> shape;
};

struct KernelInfo {
  std::string name;
  std::vector<std::string> operators;  ///< The source operators fused in it.
  uint32_t inputs = 0;
  uint32_t outputs = 0;
  uint32_t sizes = 0;
  std::vector<std::string> checks;  ///< The message of each of its run-time checks.
  CostFormula flops;
  CostFormula bytes;
  /// Its inputs, then those outputs that hold results. Empty in a file of the first release.
  std::vector<BufferType> buffers;
};

/// Stands in for one of the program's constants when a kernel set packs it differently.
struct ConstantOverride {
  uint32_t constant = 0;
  NDArray value;
};

/// All of a program's kernels, compiled for one target.
struct KernelSet {
  std::string target;                 ///< As --target names it.
  std::string architecture;           ///< "x86-64" or "aarch64".
  std::vector<std::string> features;  ///< See cpu_features.h.
  std::string library;                ///< The bytes of a shared object that exports kKernelTableSymbol.
  std::vector<ConstantOverride> constants;
  int32_t rank = 0;
};

struct Program {
  TypeTable types;
  std::vector<FunctionInfo> functions;
  std::vector<NDArray> constants;
  std::vector<std::string> strings;  ///< Messages and the names of sources.
  std::vector<KernelInfo> kernels;
  /// Of those that a CPU can run, the one of the highest rank, and then with the most features, is loaded.
  /// There may be none if there are no kernels.
  std::vector<KernelSet> kernel_sets;
  /// By constant, as far as it goes: the name of the weight that it was made from, or nothing.
  std::vector<std::string> constant_names;
  std::vector<SourceLine> source_lines;
};

}  // namespace relay
