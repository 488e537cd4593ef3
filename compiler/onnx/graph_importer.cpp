// Walks graphs, and hands each node to its converter. Local functions and `If` nodes are expanded here.
//
// A value's rank is static, but an `If` may give values of different ranks. Then the nodes after it are built
// once inside each branch, up to a horizon that doubles until the values that are still needed there agree.
// So that this can run past the end of a subgraph, graphs are built with a continuation.

#include "compiler/onnx/graph_importer.h"

#include <algorithm>
#include <mutex>

#include "compiler/onnx/containers.h"
#include "compiler/onnx/converter.h"
#include "compiler/support/limits.h"

namespace relay::compiler::onnx {
namespace {

// Functions, loops and branches build nodes more than once; nested, they could do so without end.
constexpr int64_t kSpareConversions = 500'000;
constexpr int kCarefulAttempts = 32;

/// What the nodes of one function call, or of the main graph, share.
struct Frame {
  int64_t opset;
  std::map<std::string_view, const Attribute*> attributes;
};

struct Scope {
  struct Entry {
    /// Null for an input that a function's caller left out.
    Var value;
    /// The element type of an initializer, if we lack it.
    std::optional<int> foreign_element;
  };

  const Frame& frame;
  const Scope* parent = nullptr;
  std::unordered_map<std::string_view, Entry> entries;

  Scope child() const { return {frame, this}; }

  const Entry& find(std::string_view name) const {
    for (const Scope* scope = this; scope; scope = scope->parent) {
      if (const auto entry = scope->entries.find(name); entry != scope->entries.end()) return entry->second;
    }
    fail("no input, initializer or node gives the value '{}'", name);
  }

  Var get(std::string_view name) const {
    const Entry& entry = find(name);
    if (entry.foreign_element) dtype_of(*entry.foreign_element);
    return entry.value;
  }
};

using AfterNodes = std::function<Vars(const Scope& scope)>;
using AfterGraph = std::function<Vars(const Vars& outputs)>;

/// Not an Error, since those only rule out a branch.
struct LimitReached {
  std::string cause;
};

/// Stands for an ONNX operator in the names of kernels and in errors. It lives as long as the process.
const Op* origin_named(const std::string& name) {
  static std::mutex mutex;
  static std::map<std::string, Op> origins;
  const std::scoped_lock lock(mutex);
  return &origins.try_emplace(name, Op{.name = name}).first->second;
}

class Importer {
 public:
  Importer(Builder& b, Module& module, const Model& model, const std::string& source)
      : b_(b),
        module_(module),
        model_(model),
        source_(source),
        conversions_left_(kSpareConversions + std::ssize(model.graph.nodes)) {}

  /// `scope` is a new one.
  Vars run_graph(const Graph& graph, Scope scope, const Vars& arguments, const AfterGraph& finish) {
    if (depth_ == kMaxNesting) {
      throw LimitReached{
          fmt::format("functions and subgraphs nest over {} deep, or call themselves", kMaxNesting)};
    }
    const Nesting nesting(depth_);
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      scope.entries[graph.inputs[i].name] = {i < arguments.size() ? arguments[i] : Var()};
    }
    for (const auto& [name, stored] : graph.initializers) {
      Scope::Entry& entry = scope.entries[name];
      if (entry.value) continue;
      if (!find_dtype(stored.element)) entry.foreign_element = stored.element;
      if (!stored.value) continue;
      entry.value = {b_, b_.constant(stored.value)};
      b_.set_name(entry.value, name);
    }
    return run_nodes(graph, 0, graph.nodes.size(), scope, [&](const Scope& last) {
      Vars outputs;
      for (const Declaration& output : graph.outputs) {
        outputs.push_back(last.get(output.name));
        if (!outputs.back()) fail("the output '{}' has no value", output.name);
      }
      return finish(outputs);
    });
  }

 private:
  struct Nesting {
    explicit Nesting(int& counter) : depth(++counter) {}
    ~Nesting() { --depth; }
    int& depth;
  };

  Vars run_nodes(const Graph& graph, size_t begin, size_t end, Scope& scope, const AfterNodes& finish) {
    for (size_t at = begin; at < end;) {
      const GraphNode& node = graph.nodes[at];
      if (--conversions_left_ < 0) {
        throw LimitReached{
            fmt::format("its functions, loops and branches expand to over {} nodes", kSpareConversions)};
      }
      if (!expands(node)) {
        located(node, [&] { return bind_outputs(node, convert(node, scope), scope); });
        ++at;
      } else if (const auto horizon = expand_until_agreed(graph, at, end, scope)) {
        at = *horizon;
      } else {
        return expand(graph, at, end, scope, finish);
      }
    }
    return finish(scope);
  }

  /// Builds the `If` or function call at `at`, and as few nodes after it as it takes for its branches to
  /// agree. Gives the first node that is left, or nothing if they do not agree by `end`.
  std::optional<size_t> expand_until_agreed(const Graph& graph, size_t at, size_t end, Scope& scope) {
    size_t horizon = at + 1;
    for (int attempt = 0;; ++attempt) {
      const std::vector<std::string_view> names = live_names(graph, at, horizon);
      try {
        const Vars values = expand(graph, at, horizon, scope, [&](const Scope& last) {
          Vars live;
          for (const std::string_view name : names) live.push_back(last.get(name));
          return live;
        });
        for (size_t i = 0; i < names.size(); ++i) scope.entries[names[i]] = {values[i]};
        return horizon;
      } catch (const BranchesDiffer&) {
        if (horizon == end) return std::nullopt;
      }
      // Stop short of the next branching node, which may part the values again. Doing so for ever would be
      // quadratic.
      const size_t doubled = std::min(end, 2 * horizon - at);
      do {
        ++horizon;
      } while (horizon < doubled && (attempt >= kCarefulAttempts || !expands(graph.nodes[horizon])));
    }
  }

  /// What the nodes from `begin` up to `end` give to those after them.
  static std::vector<std::string_view> live_names(const Graph& graph, size_t begin, size_t end) {
    std::vector<std::string_view> names;
    for (size_t at = begin; at < end; ++at) {
      for (const std::string& name : graph.nodes[at].outputs) {
        const auto use = graph.last_use.find(name);
        if (!name.empty() && use != graph.last_use.end() && use->second >= end) names.push_back(name);
      }
    }
    return names;
  }

  /// Builds the `If` or function call at `at`, with the nodes up to `horizon` and then `finish` in each
  /// branch.
  Vars expand(const Graph& graph, size_t at, size_t horizon, const Scope& scope, const AfterNodes& finish) {
    const GraphNode& node = graph.nodes[at];
    const AfterGraph rest = [&](const Vars& outputs) {
      Scope after = scope.child();
      bind_outputs(node, outputs, after);
      return run_nodes(graph, at + 1, horizon, after, finish);
    };
    return located(node, [&] {
      const NodeCall call = prepare(node, scope);
      b_.set_origin(nullptr);
      if (!is_if(node)) return call_function(call, rest);
      return branch(call.input(0).scalar(), [&](bool taken) {
        return run_graph(call.graph(taken ? "then_branch" : "else_branch"), scope.child(), {}, rest);
      });
    });
  }

  Vars call_function(const NodeCall& call, const AfterGraph& finish) {
    const LocalFunction& function = model_.functions.at(call.node.id);
    if (call.inputs.size() > function.body.inputs.size()) {
      fail("the function takes {} inputs, but is given {}", function.body.inputs.size(), call.inputs.size());
    }
    Frame frame{function.opset != 0 ? function.opset : model_.opset, call.attributes};
    for (const auto& [name, value] : function.defaults) frame.attributes.emplace(name, &value);
    return run_graph(function.body, Scope{frame}, call.inputs, finish);
  }

  struct Arm {
    Block block;
    std::vector<Type> types;
    std::optional<std::string> error;
  };

  Arm build_arm(const std::function<Vars()>& body) {
    Arm arm;
    try {
      arm.block = b_.block([&] {
        const Vars values = body();
        for (const Var value : values) arm.types.push_back(value.type());
        return b_.tuple(to_values(values));
      });
    } catch (const Error& error) {
      arm.error = error.what();
    }
    return arm;
  }

  Vars branch(Var condition, const std::function<Vars(bool taken)>& body) {
    if (condition.dtype() != DType::Bool)
      fail("the condition must be bool, but is {}", to_string(condition.dtype()));
    if (const auto known = b_.known_integers(condition)) return body(known->front() != 0);

    const Location location = b_.location();
    Arm then = build_arm([&] { return body(true); });
    Arm otherwise = build_arm([&] { return body(false); });
    b_.set_location(location);
    if (then.error || otherwise.error) {
      // A check in place of the branch keeps all that is known of the other one's values. If that is wrong
      // too, building it again reports why.
      const bool taken = otherwise.error.has_value();
      const std::string& cause = taken ? *otherwise.error : *then.error;
      b_.require(equal(condition.to_dim(), taken ? 1 : 0),
                 "took a branch that cannot run with these shapes: {}", cause);
      return body(taken);
    }

    std::vector<Type> types;
    for (size_t i = 0; i < then.types.size(); ++i) {
      types.push_back(unify(then.types[i], otherwise.types[i]));
      if (!types.back()) {
        throw BranchesDiffer{location, fmt::format("one branch leads to {} and the other to {}",
                                                   to_string(then.types[i]), to_string(otherwise.types[i]))};
      }
    }
    auto coerced = [&](Arm& arm, bool taken) {
      if (compatible(TupleType{arm.types}, TupleType{types})) return std::move(arm.block);
      return b_.block([&] {
        Vars values = body(taken);
        for (size_t i = 0; i < values.size(); ++i) values[i] = coerce(values[i], types[i]);
        return b_.tuple(to_values(values));
      });
    };
    Block then_block = coerced(then, true);
    Block otherwise_block = coerced(otherwise, false);
    b_.set_location(location);
    return to_vars(b_, b_.fields(b_.branch(condition, std::move(then_block), std::move(otherwise_block))));
  }

  NodeCall prepare(const GraphNode& node, const Scope& scope) {
    NodeCall call{b_, module_, scope.frame.opset, node};
    for (const std::string& name : node.inputs) {
      // Widening a narrow integer changes nothing for this one operator.
      const bool takes_widened = node.op() == "DequantizeLinear" && !name.empty() && scope.find(name).value;
      call.inputs.push_back(name.empty() ? Var() : takes_widened ? scope.find(name).value : scope.get(name));
    }
    for (const auto& [name, value] : node.attributes) {
      const auto* reference = std::get_if<AttributeReference>(&value);
      if (!reference) {
        call.attributes[name] = &value;
      } else if (const auto given = scope.frame.attributes.find(reference->name);
                 given != scope.frame.attributes.end()) {
        call.attributes[name] = given->second;
      }
    }
    return call;
  }

  Vars convert(const GraphNode& node, const Scope& scope) {
    NodeCall call = prepare(node, scope);
    const Op* origin = origin_named(node.op());
    b_.set_origin(origin);
    call.run_graph = [&](const Graph& graph, const Vars& arguments) {
      const Location location = b_.location();
      try {
        Vars results =
            run_graph(graph, scope.child(), arguments, [](const Vars& outputs) { return outputs; });
        b_.set_location(location);
        b_.set_origin(origin);
        return results;
      } catch (const BranchesDiffer& differ) {
        throw LocatedError(differ.location, differ.cause);
      }
    };
    return (*find_converter(node.qualified_op()))(call).vars;
  }

  Vars bind_outputs(const GraphNode& node, Vars values, Scope& scope) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string& name = node.outputs[i];
      if (name.empty()) continue;
      if (i >= values.size())
        fail("the node names {} outputs, but gives {}", node.outputs.size(), values.size());
      values[i] = values[i].with(b_.with_plain_sizes(values[i]));
      if (b_.definition(values[i])) b_.set_name(values[i], name);
      scope.entries[name] = {values[i]};
    }
    return values;
  }

  Vars located(const GraphNode& node, const std::function<Vars()>& build) {
    const std::string& name = node.name.empty() && !node.outputs.empty() ? node.outputs.front() : node.name;
    const Location location{std::make_shared<Source>(fmt::format("{}: {} '{}'", source_, node.op(), name))};
    b_.set_location(location);
    return at_place(location, build);
  }

  bool expands(const GraphNode& node) const { return is_if(node) || model_.functions.contains(node.id); }
  static bool is_if(const GraphNode& node) { return node.qualified_op() == "If"; }

  Builder& b_;
  Module& module_;
  const Model& model_;
  const std::string& source_;
  int64_t conversions_left_;
  int depth_ = 0;
};

}  // namespace

Vars import_graph(Builder& b, Module& module, const Model& model, const std::string& source,
                  const Vars& inputs, const std::function<Vars(const Vars& outputs)>& finish) {
  const Frame frame{model.opset};
  try {
    return Importer(b, module, model, source).run_graph(model.graph, Scope{frame}, inputs, finish);
  } catch (const LimitReached& limit) {
    fail("the model is too large: {}", limit.cause);
  }
}

}  // namespace relay::compiler::onnx
