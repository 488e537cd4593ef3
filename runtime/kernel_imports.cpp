#include "runtime/kernel_imports.h"

#include <cmath>
#include <cstring>

namespace relay {
namespace {

template <typename T>
using Unary = T(T);
template <typename T>
using Binary = T(T, T);
template <typename T>
using Scaling = T(T, int);
template <typename T>
using TwoResults = void(T, T*, T*);

/// `Function` chooses among the overloads of C++.
template <typename Function>
KernelImport import_of(std::string_view name, Function* function) {
  return {name, reinterpret_cast<void*>(function)};
}

}  // namespace

std::span<const KernelImport> kernel_imports() {
#define MATH(Kind, name) import_of<Kind<double>>(#name, ::name), import_of<Kind<float>>(#name "f", ::name##f)
  // clang-format off
  static const KernelImport imports[] = {
      MATH(Unary, acos),  MATH(Unary, acosh), MATH(Unary, asin),      MATH(Unary, asinh),
      MATH(Unary, atan),  MATH(Unary, atanh), MATH(Unary, ceil),      MATH(Unary, cos),
      MATH(Unary, cosh),  MATH(Unary, erf),   MATH(Unary, exp),       MATH(Unary, exp2),
      MATH(Unary, expm1), MATH(Unary, floor), MATH(Binary, fmod),     MATH(Scaling, ldexp),
      MATH(Unary, log),   MATH(Unary, log10), MATH(Unary, log1p),     MATH(Unary, log2),
      MATH(Binary, pow),  MATH(Unary, sin),   MATH(Unary, sinh),      MATH(Unary, tan),
      MATH(Unary, tanh),  MATH(Unary, trunc), MATH(Unary, roundeven), MATH(TwoResults, sincos),
      import_of("memcpy", ::memcpy), import_of("memmove", ::memmove), import_of("memset", ::memset)};
  // clang-format on
#undef MATH
  return imports;
}

}  // namespace relay
