// Walks graphs, and hands each node to its converter. Local functions and `If` nodes are expanded here.
//
// A tensor's rank is static, but some nodes fork into cases that may give different ranks: an `If`, a node
// that reads a value of open rank, and one whose converter needs to decide a condition. Then the nodes after
// it are built once inside each case, up to a horizon that doubles until the values that are still needed
// there agree. So that this can run past the end of a subgraph, graphs are built with a continuation. Ranks
// that never agree are left open.

#include "compiler/onnx/graph_importer.h"

#include <algorithm>
#include <mutex>
#include <unordered_set>

#include "compiler/onnx/branches.h"
#include "compiler/onnx/converter.h"
#include "compiler/onnx/ranks.h"
#include "compiler/onnx/rows_read.h"
#include "compiler/support/limits.h"

namespace relay::compiler::onnx {
namespace {

// Functions, loops and branches build nodes more than once; nested, they could do so without end.
constexpr int64_t kSpareConversions = 500'000;
constexpr int kCarefulAttempts = 32;
/// Each fork inside another doubles the copies of what follows. Past this many, ranks are left open at once.
constexpr int kMaxOpenForks = 4;
/// They are also left open once this many nodes have been built for horizons that proved too near.
constexpr int64_t kMaxWastedConversions = 10'000;
/// A node is built for each combination of its inputs' ranks.
constexpr size_t kMaxRankCombinations = 1024;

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
    const PackedIntegers* packed = nullptr;
  };

  const Frame& frame;
  const Scope* parent = nullptr;
  /// Whether the graph's outputs may have open ranks, since no node is built after them in the same case.
  bool is_last = false;
  std::unordered_map<std::string_view, Entry> entries;

  Scope child() const { return {frame, this, is_last}; }
  Scope for_subgraph(bool ends_cases) const { return {frame, this, ends_cases}; }

  const Entry* look_up(std::string_view name) const {
    for (const Scope* scope = this; scope; scope = scope->parent) {
      if (const auto entry = scope->entries.find(name); entry != scope->entries.end()) return &entry->second;
    }
    return nullptr;
  }

  const Entry& find(std::string_view name) const {
    if (const Entry* entry = look_up(name)) return *entry;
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

class NodeError : public LocatedError {
 public:
  NodeError(const LocatedError& error, const GraphNode& node) : LocatedError(error), node(&node) {}

  const GraphNode* node;
};

/// Gives a variable another value for as long as it lives.
template <typename T>
class Override {
 public:
  Override(T& variable, T value) : variable_(variable), saved_(std::exchange(variable, std::move(value))) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = std::move(saved_); }

 private:
  T& variable_;
  T saved_;
};

/// Stands for an ONNX operator in the names of kernels and in errors. It lives as long as the process.
const Op* origin_named(const std::string& name) {
  static std::mutex mutex;
  static std::map<std::string, Op> origins;
  const std::scoped_lock lock(mutex);
  return &origins.try_emplace(name, Op{.name = name}).first->second;
}

const std::string& name_of_node(const GraphNode& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs.front() : node.name;
}

class Importer {
 public:
  Importer(Builder& b, Module& module, const Model& model, const GraphOptions& options)
      : b_(b),
        module_(module),
        model_(model),
        options_(options),
        conversions_left_(kSpareConversions + std::ssize(model.graph.nodes)) {}

  /// `scope` is a new one.
  Vars run_graph(const Graph& graph, Scope scope, const Vars& arguments, const AfterGraph& finish) {
    if (depth_ == kMaxNesting) {
      throw LimitReached{
          fmt::format("functions and subgraphs nest over {} deep, or call themselves", kMaxNesting)};
    }
    const Override nested(depth_, depth_ + 1);
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      scope.entries[graph.inputs[i].name] = {i < arguments.size() ? arguments[i] : Var()};
    }
    for (const auto& [name, stored] : graph.initializers) {
      Scope::Entry& entry = scope.entries[name];
      if (entry.value) continue;
      if (!find_dtype(stored.element)) entry.foreign_element = stored.element;
      if (!stored.value) continue;
      if (stored.packed) entry.packed = &*stored.packed;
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
  Vars run_nodes(const Graph& graph, size_t begin, size_t end, Scope& scope, const AfterNodes& finish) {
    for (size_t at = begin; at < end;) {
      if (convert_without_fork(graph.nodes[at], scope)) {
        ++at;
      } else if (const auto horizon = expand_until_agreed(graph, at, end, scope)) {
        at = *horizon;
      } else {
        return expand(graph, at, end, scope, finish);
      }
    }
    return finish(scope);
  }

  bool convert_without_fork(const GraphNode& node, Scope& scope) try {
    if (expands(node) || !open_inputs(node, scope).empty()) return false;
    located(node, [&] { return bind_outputs(node, convert(node, scope), scope); });
    return true;
  } catch (const Undecided&) {
    return false;
  }

  /// Builds the node at `at`, which forks or calls a function, and as few nodes after it as it takes for its
  /// cases to agree. Gives the first node that is left, or nothing if they do not agree by `end`.
  std::optional<size_t> expand_until_agreed(const Graph& graph, size_t at, size_t end, Scope& scope) {
    size_t horizon = at + 1;
    for (int attempt = 0;; ++attempt) {
      const std::vector<std::string_view> names = live_names(graph, at, horizon);
      const bool may_retry = open_forks_ < kMaxOpenForks && wasted_ < kMaxWastedConversions;
      std::vector<bool> needs_one_rank;
      for (const std::string_view name : names) {
        const bool is_result = scope.is_last && graph.last_use.at(std::string(name)) == graph.nodes.size();
        needs_one_rank.push_back(!is_result && may_retry);
      }
      const int64_t wasted_or_left = wasted_ + conversions_left_;
      try {
        const Override rule(needs_one_rank_, std::move(needs_one_rank));
        const Vars values = expand(graph, at, horizon, scope, [&](const Scope& last) {
          Vars live;
          for (const std::string_view name : names) live.push_back(last.get(name));
          return live;
        });
        for (size_t i = 0; i < names.size(); ++i) scope.entries[names[i]] = {values[i]};
        return horizon;
      } catch (const BranchesDiffer&) {
        wasted_ = wasted_or_left - conversions_left_;
        if (horizon == end) return std::nullopt;
      }
      // Stop short of the next forking node, which may part the values again. Doing so for ever would be
      // quadratic.
      const size_t doubled = std::min(end, 2 * horizon - at);
      do {
        ++horizon;
      } while (horizon < doubled && (attempt >= kCarefulAttempts || !may_fork(graph.nodes[horizon])));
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

  /// Builds the node at `at`, with the nodes up to `horizon` and then `finish` in each of its cases.
  Vars expand(const Graph& graph, size_t at, size_t horizon, const Scope& scope, const AfterNodes& finish) {
    const GraphNode& node = graph.nodes[at];
    const AfterGraph rest = [&](const Vars& outputs) {
      Scope after = scope.child();
      bind_outputs(node, outputs, after);
      return run_nodes(graph, at + 1, horizon, after, finish);
    };
    const auto again = [&](const Scope& in_case) {
      const Override forked(open_forks_, open_forks_ + 1);
      return expand(graph, at, horizon, in_case, finish);
    };
    return located(node, [&] {
      b_.set_origin(nullptr);
      if (const std::vector<std::string_view> open = open_inputs(node, scope); !open.empty()) {
        check_combinations(node, open, scope);
        const auto with_input = [&](Var tensor) {
          Scope in_case = scope.child();
          in_case.entries[open.front()] = {tensor};
          return again(in_case);
        };
        return for_each_rank(module_, scope.get(open.front()), with_input, rules());
      }
      if (is_if(node)) return take_branches(prepare(node, scope), scope, rest);
      if (expands(node)) return call_function(prepare(node, scope), rest);
      Vars outputs;
      try {
        outputs = convert(node, scope);
      } catch (const Undecided& undecided) {
        return branch(module_, {b_, undecided.condition}, [&](bool) { return again(scope); }, rules());
      }
      return rest(outputs);
    });
  }

  Vars take_branches(const NodeCall& call, const Scope& scope, const AfterGraph& finish) {
    count_conversion();
    const Condition condition(call.input(0));
    const int forks = b_.truth_of(condition.holds).has_value() ? 0 : 1;
    const auto take = [&](bool holds) {
      return run_graph(call.graph(holds ? "then_branch" : "else_branch"), scope.for_subgraph(false), {},
                       [&](const Vars& outputs) {
                         const Override forked(open_forks_, open_forks_ + forks);
                         return finish(outputs);
                       });
    };
    return branch(module_, condition, take, rules());
  }

  Vars call_function(const NodeCall& call, const AfterGraph& finish) {
    count_conversion();
    const LocalFunction& function = model_.functions.at(call.node.id);
    if (call.inputs.size() > function.body.inputs.size()) {
      fail("the function takes {} inputs, but is given {}", function.body.inputs.size(), call.inputs.size());
    }
    Frame frame{function.opset != 0 ? function.opset : model_.opset, call.attributes};
    for (const auto& [name, value] : function.defaults) frame.attributes.emplace(name, &value);
    return run_graph(function.body, Scope{frame}, call.inputs, finish);
  }

  /// If a node converts in another case, only its shapes can be why it does not in this one.
  BranchRules rules() const {
    const auto rules_out = [this](const Error& error) {
      const auto* at_node = dynamic_cast<const NodeError*>(&error);
      return blames_shapes(error) || (at_node != nullptr && converted_.contains(at_node->node));
    };
    return {rules_out, needs_one_rank_};
  }

  /// The names of the inputs whose ranks are open, and that the node needs to know.
  std::vector<std::string_view> open_inputs(const GraphNode& node, const Scope& scope) const {
    std::vector<std::string_view> names;
    const std::string op = node.qualified_op();
    if (op == "Identity" || op == "SequenceConstruct" || model_.functions.contains(node.id)) return names;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i].empty() || (op == "Loop" && i >= 2) || (op == "SequenceInsert" && i == 1)) continue;
      const Scope::Entry* entry = scope.look_up(node.inputs[i]);
      const bool is_open = entry != nullptr && entry->value && has_open_rank(entry->value.type());
      if (is_open && std::ranges::count(names, node.inputs[i]) == 0) names.push_back(node.inputs[i]);
    }
    return names;
  }

  static void check_combinations(const GraphNode& node, std::span<const std::string_view> open,
                                 const Scope& scope) {
    size_t combinations = 1;
    for (const std::string_view name : open) {
      combinations *= rank_cases(scope.get(name).type()).size();
      if (combinations <= kMaxRankCombinations) continue;
      throw LimitReached{fmt::format("the inputs of {} '{}' may have over {} combinations of ranks",
                                     node.op(), name_of_node(node), kMaxRankCombinations)};
    }
  }

  void count_conversion() {
    if (--conversions_left_ >= 0) return;
    throw LimitReached{
        fmt::format("its functions, loops and branches expand to over {} nodes", kSpareConversions)};
  }

  NodeCall prepare(const GraphNode& node, const Scope& scope) {
    NodeCall call{b_, module_, scope.frame.opset, node};
    const bool dequantizes = node.op() == "DequantizeLinear" || node.op() == "GatherBlockQuantized";
    for (const std::string& name : node.inputs) {
      if (dequantizes && !name.empty() && scope.find(name).packed != nullptr) {
        call.packed_inputs.emplace(call.inputs.size(), *scope.find(name).packed);
        call.inputs.push_back(scope.find(name).value);
      } else {
        call.inputs.push_back(name.empty() ? Var() : scope.get(name));
      }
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
    count_conversion();
    NodeCall call = prepare(node, scope);
    const Op* origin = origin_named(node.op());
    b_.set_origin(origin);
    call.presume = options_.presume;
    call.indexed = &indexed_;
    if (const auto rows = rows_read_.find(&node); rows != rows_read_.end()) call.rows_read = rows->second;
    call.run_graph = [&](const Graph& graph, const Vars& arguments) {
      const Location location = b_.location();
      const Override rule(needs_one_rank_, {});
      Vars results =
          run_graph(graph, scope.for_subgraph(true), arguments, [](const Vars& outputs) { return outputs; });
      b_.set_location(location);
      b_.set_origin(origin);
      return results;
    };
    const Location location = b_.location();
    try {
      Vars outputs = at_place(location, [&] { return run_converter(call); });
      converted_.insert(&node);
      return outputs;
    } catch (const NodeError&) {
      throw;
    } catch (const LocatedError& error) {
      throw NodeError(error, node);
    }
  }

  static Vars run_converter(const NodeCall& call) {
    const Dim marker = Dim::size();
    try {
      return (*find_converter(call.node.qualified_op()))(call).vars;
    } catch (const Undecided& undecided) {
      // Converting the node again would make other symbols, and leave the question open for ever.
      if (undecided.condition.symbols().back()->id < marker.atom()->id) throw;
      fail("needs to know the length of a list at compile time");
    }
  }

  Vars bind_outputs(const GraphNode& node, Vars values, Scope& scope) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string& name = node.outputs[i];
      if (name.empty()) continue;
      if (i >= values.size())
        fail("the node names {} outputs, but gives {}", node.outputs.size(), values.size());
      values[i] = values[i].with(b_.with_plain_sizes(with_known_rank(values[i])));
      if (options_.names_broadcasts && values[i].type().as<TensorType>())
        values[i] = with_named_lengths(values[i]);
      if (b_.definition(values[i])) b_.set_name(values[i], name);
      scope.entries[name] = {values[i]};
    }
    return values;
  }

  Var with_named_lengths(Var x) {
    Shape shape = x.shape();
    for (Dim& length : shape) length = b_.named(length);
    return x.reshape(shape);
  }

  Vars located(const GraphNode& node, const std::function<Vars()>& build) {
    const Location location{
        std::make_shared<Source>(fmt::format("{}: {} '{}'", options_.source, node.op(), name_of_node(node)))};
    b_.set_location(location);
    return at_place(location, build);
  }

  bool expands(const GraphNode& node) const { return is_if(node) || model_.functions.contains(node.id); }
  bool may_fork(const GraphNode& node) const {
    return expands(node) || (node.op() == "Squeeze" && node.inputs.size() == 1 && node.attributes.empty());
  }
  static bool is_if(const GraphNode& node) { return node.qualified_op() == "If"; }

  Builder& b_;
  Module& module_;
  const Model& model_;
  const GraphOptions& options_;
  const RowsRead rows_read_ = find_rows_read(model_.graph);
  int64_t conversions_left_;
  int64_t wasted_ = 0;
  int depth_ = 0;
  int open_forks_ = 0;
  /// For the results of the continuation that is being built.
  std::vector<bool> needs_one_rank_;
  IndexedSequences indexed_;
  /// The nodes that have been converted in some case.
  std::unordered_set<const GraphNode*> converted_;
};

}  // namespace

Vars import_graph(Builder& b, Module& module, const Model& model, const Vars& inputs,
                  const GraphOptions& options) {
  const Frame frame{model.opset};
  try {
    return Importer(b, module, model, options)
        .run_graph(model.graph, Scope{.frame = frame, .is_last = true}, inputs,
                   [](const Vars& outputs) { return outputs; });
  } catch (const LimitReached& limit) {
    fail("the model is too large: {}", limit.cause);
  }
}

}  // namespace relay::compiler::onnx
