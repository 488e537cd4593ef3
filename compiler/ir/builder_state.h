#pragma once

// The inside of Builder, shared by the files that implement it.

#include <deque>
#include <unordered_map>
#include <utility>

#include "compiler/ir/builder.h"

namespace relay::compiler {

class Builder::State {
 public:
  struct Facts {
    std::optional<Binding> definition;
    /// A small tensor's elements. Those that are unknown are undefined.
    std::vector<Expr> elements;
  };

  /// What a scope remembers, to avoid doing it twice.
  enum class Memo : uint8_t { Symbol, Check, Field, Dims, Name, Assumption };
  struct Remembered {
    Value value;
    Shape dims;
  };

  /// Gathers the bindings that are made while it lives.
  class Scope {
   public:
    explicit Scope(State& state) : state_(state), outer_(std::exchange(state.scope, this)) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

    std::vector<Binding> bindings;
    std::vector<Fingerprint> memos;

   private:
    State& state_;
    Scope* outer_;
  };

  explicit State(const Module& module) : module(module) {}

  Value add_value(Type type);
  /// Appends a binding of a value that exists already, or of none.
  void bind(Value result, Node node, Values args);
  /// Appends a binding of a new value, and defines its axes.
  Value emit(Node node, Values args, const Type& type);

  /// A new value. If it is a tensor, each `?` in its type becomes a symbol that is yet to be defined.
  Value add_named_value(const Type& type);
  /// Defines the symbols of a tensor's shape that are not yet defined.
  void define_axes(Value value);
  bool is_defined(const Dim& dim) const;
  /// Replaces the dimensions whose symbols are out of scope with `?`.
  Type widen(const Type& type) const;

  const Remembered* recall(Memo memo, Fingerprint key) const;
  void remember(Memo memo, Fingerprint key, Remembered what = {});

  /// Puts the name of the operator being built, if any, before a message.
  std::string attribute(std::string_view cause) const;
  [[noreturn]] void reject(std::string_view cause, bool blames_shapes = false) const;

  const Module& module;
  Function function;
  std::deque<Facts> facts;
  Location location;
  const Op* origin = nullptr;
  /// The outermost operator whose call is being built.
  const Op* calling = nullptr;

 private:
  std::unordered_map<Fingerprint, Remembered, Fingerprint::Hash> memos_;

 public:
  Scope* scope = nullptr;
  Scope outermost{*this};
};

}  // namespace relay::compiler
