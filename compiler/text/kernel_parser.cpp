#include "compiler/text/kernel_parser.h"

#include <algorithm>
#include <utility>

#include "compiler/text/kernel_expression.h"
#include "compiler/text/type_parser.h"
#include "compiler/tir/kernel.h"

namespace relay::compiler::text {
namespace {

using NameKind = KernelName::Kind;

class KernelParser {
 public:
  KernelParser(Linker& linker, const Declaration& declaration)
      : declaration_(declaration),
        lexer_(declaration.location.source, declaration.rest),
        types_(lexer_, linker),
        values_(lexer_, declaration.name,
                [this](const KernelName& buffer, const Indices& indices) { note_read(buffer, indices); }) {}

  Kernel parse() && {
    signature();
    lexer_.expect("{");
    statements();
    const uint32_t end = lexer_.peek().offset + 1;
    const size_t fills = fill_outputs();
    Kernel kernel = std::move(loops_).finish(declaration_.name);
    Statements& body = std::get<LoopNest>(kernel.body).body;
    std::rotate(body.begin(), body.end() - static_cast<std::ptrdiff_t>(fills), body.end());
    kernel.sizes.clear();
    for (const auto& [name, symbol] : types_.sizes()) kernel.sizes.push_back(symbol);
    kernel.source = lexer_.source().text.substr(declaration_.rest, end - declaration_.rest);
    return kernel;
  }

 private:
  struct Loop {
    LoopKind kind;
    /// Undefined for a `while` or an `if`, whose bodies may not run.
    Expr index;
    Expr count;
  };
  struct Output {
    MutableTensor buffer;
    /// Whether it starts with an input's elements.
    bool is_updated = false;
    /// Whether some store certainly reaches every element.
    bool is_covered = false;
    bool may_be_read_unwritten = false;
  };

  Token new_name() { return lexer_.expect(Token::Kind::Identifier, "a name (those in a kernel have no %)"); }

  TensorType buffer_type() {
    if (!lexer_.accept("Buffer") && !lexer_.accept("Tensor")) {
      lexer_.fail_expecting("a type such as Buffer[(n, 4), float32]");
    }
    const Location location = lexer_.location();
    TensorType type = types_.tensor_arguments();
    std::vector<Dim> symbols;
    collect_symbols(type, symbols);
    const auto is_named = [&](const Dim& symbol) {
      const auto entry = types_.sizes().find(symbol.atom()->name);
      return entry != types_.sizes().end() && entry->second == symbol;
    };
    if (std::ranges::any_of(type.shape, &Dim::is_any) || !std::ranges::all_of(symbols, is_named)) {
      fail_at(location, "each length of a buffer must be a number or have a name");
    }
    return type;
  }

  void signature() {
    lexer_.expect("(");
    lexer_.list_until(")", [&] { parameter(); });
    end_inputs();
    if (outputs_.empty()) {
      fail_at(declaration_.location,
              "@{} has no output\nmark the last buffers with out, as in out y: Buffer[(n), float32]",
              declaration_.name);
    }
    for (const auto& [name, symbol] : types_.sizes()) {
      if (std::ranges::count(values_.names, name, &KernelName::name) > 0) {
        fail_at(declaration_.location, "{} names both a buffer and a size", name);
      }
      values_.names.push_back({name, NameKind::Fixed, symbol});
    }
  }

  void parameter() {
    const bool is_marked = lexer_.peek_second().kind == Token::Kind::Identifier;
    const bool is_updated = is_marked && lexer_.accept("inout");
    const bool is_output = is_marked && !is_updated && lexer_.accept("out");
    const Location location = lexer_.location();
    const std::string name(new_name().text);
    if (std::ranges::count(values_.names, name, &KernelName::name) > 0) {
      fail_at(location, "there are two parameters named {}", name);
    }
    lexer_.expect(":");
    if (!is_output && !is_updated && lexer_.accept("int64")) {
      if (!types_.sizes().contains(name)) types_.rename_size(name, Dim::integer(name));
      return;
    }
    const auto [dtype, shape] = buffer_type();
    if (is_output) {
      end_inputs();
      outputs_.push_back({loops_.output(dtype, shape, name)});
      values_.names.push_back({name, NameKind::Output, {}, outputs_.back().buffer});
      return;
    }
    if (!outputs_.empty()) fail_at(location, "a kernel's inputs must come before its outputs");
    if (is_updated) updated_inputs_.push_back(loops_.input_count());
    values_.names.push_back({name, NameKind::Input, {}, {loops_.input(dtype, shape, name), -1}});
  }

  /// Makes the name of each `inout` buffer stand for an output. The names so far are those of the inputs.
  void end_inputs() {
    for (const int slot : std::exchange(updated_inputs_, {})) {
      KernelName& name = values_.names[slot];
      name.kind = NameKind::Output;
      name.buffer = outputs_.emplace_back(Output{.buffer = loops_.update(slot), .is_updated = true}).buffer;
    }
  }

  /// Up to the closing brace.
  void statements() {
    const Lexer::Nesting nesting(lexer_);
    const size_t outer_names = values_.names.size();
    const size_t outer_writes = written_.size();
    while (!lexer_.at("}")) statement();
    values_.names.resize(outer_names);
    written_.resize(outer_writes);
  }

  void block() {
    lexer_.expect("{");
    statements();
    lexer_.expect("}");
  }

  /// Reads something that may not run.
  void perhaps(const std::function<void()>& read) {
    around_.push_back({LoopKind::Serial});
    read();
    around_.pop_back();
  }

  Expr parenthesised_condition() {
    lexer_.expect("(");
    Expr condition = values_.condition();
    lexer_.expect(")");
    return condition;
  }

  void statement() {
    values_.start_statement();
    if (lexer_.accept("for")) return for_loop();
    if (lexer_.accept("if")) return conditional();
    if (lexer_.accept("while")) {
      return loops_.while_loop(parenthesised_condition(), [&] { perhaps([&] { block(); }); });
    }
    if (lexer_.at("let") || lexer_.at("var")) {
      declaration(lexer_.next().text == "var");
    } else if (lexer_.at("assert")) {
      assertion();
    } else {
      assignment();
    }
    lexer_.expect(";");
  }

  void conditional() {
    const Lexer::Nesting nesting(lexer_);
    const Expr condition = parenthesised_condition();
    const auto otherwise = [&] {
      if (lexer_.accept("else")) lexer_.accept("if") ? conditional() : block();
    };
    perhaps([&] { loops_.when(condition, [&] { block(); }, otherwise); });
  }

  void assertion() {
    const Location location = lexer_.location_of(lexer_.next());
    lexer_.expect("(");
    const Expr condition = values_.condition();
    lexer_.expect(",");
    const std::string message = unquote(lexer_.expect(Token::Kind::String, "a message in quotes").text);
    lexer_.expect(")");
    loops_.assert_that(condition, values_.failure_at(location, message));
  }

  /// The value as it is now. Sizes and indices stay expressions, so that bounds can be proved of them.
  Expr snapshot(const Expr& value, const std::string& name) {
    const bool is_plain_size = value.as_dim() && !value.as_dim()->is_intricate();
    return is_plain_size || value.is_constant() ? value : loops_.variable(value, name);
  }

  bool is_inside(LoopKind kind) const { return std::ranges::count(around_, kind, &Loop::kind) > 0; }

  void for_loop() {
    const Location location = lexer_.location();
    std::vector<std::string> names;
    lexer_.list_until("in", [&] { names.emplace_back(new_name().text); });
    std::vector<KernelExpressions::Range> ranges;
    LoopKind kind = LoopKind::Serial;
    if (lexer_.accept("grid")) {
      lexer_.expect("(");
      lexer_.list_until(")", [&] { ranges.push_back({0, snapshot(values_.integer(), "count")}); });
    } else {
      if (lexer_.accept("parallel")) {
        // The outer loop has the threads already.
        kind = is_inside(LoopKind::Parallel) || is_inside(LoopKind::Vector) ? LoopKind::Serial
                                                                            : LoopKind::Parallel;
      } else if (lexer_.accept("vectorized")) {
        kind = LoopKind::Vector;
      } else if (!lexer_.accept("range") && !lexer_.accept("serial")) {
        lexer_.fail_expecting("range, grid, parallel or vectorized");
      }
      ranges.push_back(values_.range());
      ranges[0].from = snapshot(ranges[0].from, "from");
    }
    if (names.size() != ranges.size() || names.empty()) {
      fail_at(location, "this loop names {} indices, but runs over {}", names.size(), ranges.size());
    }
    nest(names, ranges, kind);
  }

  void nest(std::span<const std::string> names, std::span<const KernelExpressions::Range> ranges,
            LoopKind kind) {
    if (names.empty()) return block();
    const Lexer::Nesting nesting(lexer_);
    const auto body = [&](const Expr& index) {
      around_.push_back({kind, index, ranges[0].count});
      values_.names.push_back({names[0], NameKind::Fixed, ranges[0].from + index});
      nest(names.subspan(1), ranges.subspan(1), kind);
      values_.names.pop_back();
      around_.pop_back();
    };
    loops_.loop(ranges[0].count, body, kind, names[0]);
  }

  void declaration(bool is_mutable) {
    const Location location = lexer_.location();
    const std::string name(new_name().text);
    const bool is_annotated = lexer_.accept(":");
    if (is_mutable && is_annotated && (lexer_.at("Buffer") || lexer_.at("Tensor")))
      return temporary(name, location);
    const DType dtype = is_annotated ? types_.dtype() : DType::Bool;
    lexer_.expect("=");
    const Expr value = is_annotated ? values_.value_of_type(dtype, name) : values_.value();
    values_.names.push_back({name,
                             is_mutable ? NameKind::Variable : NameKind::Fixed,
                             is_mutable ? loops_.variable(value, name) : snapshot(value, name),
                             {},
                             around_.size()});
  }

  void temporary(const std::string& name, const Location& location) {
    const size_t known_sizes = types_.sizes().size();
    const auto [dtype, shape] = buffer_type();
    if (types_.sizes().size() != known_sizes) {
      fail_at(location, "the shape of {} may use only the sizes in the kernel's signature", name);
    }
    if (is_inside(LoopKind::Vector)) fail_at(location, "a buffer cannot be declared in a vectorized loop");
    Shape lengths;
    for (const Dim& length : shape) lengths.push_back(max(length, 0));
    const MutableTensor buffer = loops_.temporary(dtype, lengths, name);
    fill_with_zeros(buffer);
    values_.names.push_back({name, NameKind::Temporary, {}, buffer, around_.size()});
  }

  void assignment() {
    const Token name = lexer_.expect(Token::Kind::Identifier, "a statement");
    const Location location = lexer_.location_of(name);
    const KernelName target = values_.lookup(name);
    if (target.kind == NameKind::Input)
      fail_at(location, "{} is an input, so it cannot be written\nmark it inout to update it", name.text);
    if (target.kind == NameKind::Fixed) fail_at(location, "{} cannot change\nonly a var can", name.text);
    const Indices indices = target.is_buffer() ? values_.indices(target) : Indices();
    check_independence(target, indices, location);

    const Expr current = target.is_buffer() ? target.buffer.at(indices) : target.value;
    if (!lexer_.at("=") && !lexer_.at("+=") && !lexer_.at("-=") && !lexer_.at("*=")) {
      lexer_.fail_expecting("'=', '+=', '-=' or '*='");
    }
    const char operation = lexer_.next().text[0];
    Expr value = values_.value_of_type(current.dtype(), name.text);
    if (operation != '=') {
      if (current.dtype() == DType::Bool) fail_at(location, "cannot do arithmetic on bool");
      note_read(target, indices);
      value = operation == '+' ? current + value : operation == '-' ? current - value : current * value;
    }
    if (!target.is_buffer()) return loops_.assign(target.value, value);
    loops_.store(target.buffer, indices, value);
    if (target.kind != NameKind::Output) return;
    output_of(target).is_covered |= covers(target.buffer, indices);
    written_.push_back(current);
  }

  /// Refuses the plain cases of turns that would race.
  void check_independence(const KernelName& target, const Indices& indices, const Location& location) const {
    bool is_certain = true;
    for (size_t depth = around_.size(); depth-- > target.loop_depth;) {
      const Loop& loop = around_[depth];
      is_certain &= loop.index.defined();
      if (loop.kind == LoopKind::Serial) continue;
      const std::string_view kind = loop.kind == LoopKind::Parallel ? "parallel" : "vectorized";
      if (!target.is_buffer()) {
        fail_at(location,
                "{} is declared outside this {} loop, whose turns must be independent\n"
                "use range, or a reduction such as sum(i in range(n), ...)",
                target.name, kind);
      }
      const auto may_vary = [&](const Expr& index) {
        const Dim* plain = (index->kind == ExprKind::Check ? index->operands[1] : index).as_dim();
        return !plain || depends_on(*plain, loop.index->dim);
      };
      if (is_certain && std::ranges::none_of(indices, may_vary)) {
        fail_at(location,
                "every turn of the {} loop would write this same element of {}\n"
                "use range, or a reduction such as sum(i in range(n), ...)",
                kind, target.name);
      }
    }
  }

  Output& output_of(const KernelName& name) { return outputs_[name.buffer.slot - loops_.input_count()]; }

  /// Whether the loops around a store run over exactly the buffer's axes.
  bool covers(const MutableTensor& buffer, const Indices& indices) const {
    if (around_.size() != indices.size()) return false;
    return std::ranges::all_of(around_, [&](const Loop& loop) {
      for (size_t axis = 0; loop.index.defined() && axis < indices.size(); ++axis) {
        if (identical(indices[axis], loop.index) && identical(loop.count, buffer.shape[axis])) return true;
      }
      return false;
    });
  }

  void note_read(const KernelName& buffer, const Indices& indices) {
    if (buffer.kind != NameKind::Output) return;
    const Expr element = buffer.buffer.at(indices);
    const bool is_written =
        std::ranges::all_of(indices, [](const Expr& index) { return index.as_dim() != nullptr; }) &&
        std::ranges::any_of(written_, [&](const Expr& other) { return identical(other, element); });
    output_of(buffer).may_be_read_unwritten |= !is_written;
  }

  /// Writes one statement.
  void fill_with_zeros(const MutableTensor& buffer) {
    loops_.loops(buffer.shape, [&](const Indices& indices) { loops_.store(buffer, indices, 0); });
  }

  /// Zeroes the outputs whose first contents could show, and returns how many they are.
  size_t fill_outputs() {
    std::erase_if(outputs_, [](const Output& output) {
      return output.is_updated || (output.is_covered && !output.may_be_read_unwritten);
    });
    for (const Output& output : outputs_) fill_with_zeros(output.buffer);
    return outputs_.size();
  }

  const Declaration& declaration_;
  Lexer lexer_;
  TypeParser types_;
  KernelExpressions values_;
  LoopBuilder loops_;
  std::vector<Loop> around_;
  std::vector<Output> outputs_;
  /// The slots of the `inout` buffers that have no output yet.
  std::vector<int> updated_inputs_;
  /// The elements of outputs that have certainly been written by this point.
  std::vector<Expr> written_;
};

}  // namespace

std::shared_ptr<const Kernel> parse_kernel(Linker& linker, const Declaration& declaration) {
  return std::make_shared<const Kernel>(KernelParser(linker, declaration).parse());
}

}  // namespace relay::compiler::text
