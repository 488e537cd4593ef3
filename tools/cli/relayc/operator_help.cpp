// The operator reference, from the operator table: one entry for a terminal, or all as a Markdown page.

#include <algorithm>
#include <cctype>
#include <sstream>

#include "compiler/ir/op.h"
#include "compiler/text/function_parser.h"
#include "runtime/wording.h"
#include "tools/cli/common/console.h"
#include "tools/cli/relayc/commands.h"

namespace relay {
namespace {

using compiler::Attr;
using compiler::Op;

constexpr size_t kTerminalColumns = 80;
constexpr size_t kPageColumns = 120;

constexpr std::string_view kPageIntroduction = R"(# Operator reference

`relayc --help-ops > docs/operator_reference.md` writes this page from the compiler's table of operators, so do not edit it.
`relayc --help-op NAME` prints one entry. [Relay operators](operators.md) has the rules that operators share, the larger
layers in detail, and how to [make a random key](operators.md#random-numbers).

Inputs are given by position, and those in brackets may be left out. Attributes follow by name, as in
`take(%x, %i, axis=0)`. Each is shown with its default, unless it is required.
)";

/// The operators whose names start with `prefix`.
struct OperatorFamily {
  std::string_view prefix;
  std::string_view title;
  std::string_view remark = {};
};

constexpr OperatorFamily kOperatorFamilies[] = {
    {"", "Tensors"},
    {"nn.", "Neural networks"},
    {"image.", "Images"},
    {"vision.", "Detection"},
    {"random.", "Random numbers"},
    {"qnn.", "Quantised operators"},
    {"dyn.", "Run-time attributes",
     "A dyn.* operator takes as inputs what its plain form takes as attributes, and ignores those "
     "attributes."},
    {"onnx.", "Operators from ONNX",
     "The ONNX importer makes the onnx.* operators, and Relay text may call them too."},
    {"annotation.", "Annotations", "An annotation is a hint to TVM's passes, and has no effect here."},
    {"core.", "Internal: core operators",
     "Other operators decompose into the core.* ones, which `--emit optimized` shows. They may change "
     "between versions."},
    {"prim.", "Internal: primitives",
     "A prim.* operator is a part of other operators, which `--emit optimized` shows. It may change between "
     "versions."}};

const OperatorFamily& family_of(const Op& op) {
  for (const OperatorFamily& family : kOperatorFamilies) {
    if (!family.prefix.empty() && op.name.starts_with(family.prefix)) return family;
  }
  return kOperatorFamilies[0];
}

/// As Relay text writes it.
std::string default_text(const Attr& attr) {
  if (const auto* flag = std::get_if<bool>(&attr.value)) return *flag ? "True" : "False";
  if (const auto* integer = std::get_if<compiler::Dim>(&attr.value)) return to_string(*integer);
  if (const auto* number = std::get_if<double>(&attr.value)) return fmt::format("{}", *number);
  if (const auto* words = std::get_if<std::string>(&attr.value)) return fmt::format("{:?}", *words);
  if (const auto* items = std::get_if<Attr::List>(&attr.value))
    return "[" + comma_separated(*items, default_text) + "]";
  return "None";
}

/// A labelled part of an operator's entry.
struct OperatorFact {
  std::string_view label;
  std::string text;
};

/// What follows the summary. `quote` goes around each attribute.
std::vector<OperatorFact> facts_of(const Op& op, std::string_view quote) {
  std::vector<std::string> required;
  std::vector<std::string> optional;
  for (const auto& [name, value] : op.defaults.entries()) {
    if (std::ranges::count(op.required, name) != 0) {
      required.push_back(fmt::format("{0}{1}{0}", quote, name));
    } else {
      optional.push_back(fmt::format("{0}{1}={2}{0}", quote, name, default_text(value)));
    }
  }
  std::vector<OperatorFact> facts = {{"Required attributes", comma_separated(required)},
                                     {"Attributes", comma_separated(optional)},
                                     {"Warning", op.warning}};
  std::erase_if(facts, [](const OperatorFact& fact) { return fact.text.empty(); });
  return facts;
}

/// Breaks `text` into lines. The first starts with `lead`, and the others with `indent` spaces. A line does
/// not end inside square brackets or backquotes.
std::string wrapped(const std::string& text, std::string_view lead, size_t indent, size_t columns) {
  std::vector<std::string> pieces;
  std::istringstream words(text);
  const auto is_open = [](const std::string& piece) {
    return std::ranges::count(piece, '`') % 2 != 0 ||
           std::ranges::count(piece, '[') > std::ranges::count(piece, ']');
  };
  for (std::string word; words >> word;) {
    if (pieces.empty() || !is_open(pieces.back())) {
      pieces.push_back(word);
    } else {
      pieces.back() += " " + word;
    }
  }
  std::string lines(lead);
  size_t line_start = 0;
  for (size_t i = 0; i < pieces.size(); ++i) {
    // Markdown would read a line that starts with a number or a sign as an item of a list.
    const bool may_break = pieces[i].find_first_not_of("0123456789.)*+-") != std::string::npos;
    if (i > 0 && may_break && lines.size() - line_start + 1 + pieces[i].size() > columns) {
      line_start = lines.size() + 1;
      lines += "\n" + std::string(indent, ' ');
    } else if (i > 0) {
      lines += ' ';
    }
    lines += pieces[i];
  }
  return lines + "\n";
}

std::string terminal_entry(const Op& op) {
  std::string text =
      fmt::format("{}({})\n", op.name, op.inputs) + wrapped(op.summary, "  ", 2, kTerminalColumns);
  for (const auto& [label, fact] : facts_of(op, ""))
    text += wrapped(fact, fmt::format("  {}: ", label), 4, kTerminalColumns);
  const std::string remark(family_of(op).remark);
  return remark.empty() ? text : text + wrapped(remark, "  ", 2, kTerminalColumns);
}

std::string page_entry(const Op& op) {
  std::string text =
      fmt::format("\n### `{}({})`\n\n", op.name, op.inputs) + wrapped(op.summary, "", 0, kPageColumns);
  const std::vector<OperatorFact> facts = facts_of(op, "`");
  if (!facts.empty()) text += "\n";
  for (const auto& [label, fact] : facts)
    text += wrapped(fact, fmt::format("- **{}:** ", label), 2, kPageColumns);
  return text;
}

/// The fragment that links to a heading.
std::string heading_anchor(std::string_view title) {
  std::string anchor;
  for (const char c : title) {
    if (c != ':') anchor += c == ' ' ? '-' : static_cast<char>(std::tolower(c));
  }
  return anchor;
}

}  // namespace

void help_operator_command(const std::string& name) {
  if (const Op* op = compiler::find_op(name)) return print(terminal_entry(*op));
  std::vector<std::string> known = compiler::text::built_in_names();
  if (std::ranges::count(known, name) != 0) {
    const bool is_for_streams = name.find("stream") != std::string::npos;
    return print(fmt::format("{} is built into the language: see docs/language.md{}\n", name,
                             is_for_streams ? " and docs/streams.md" : ""));
  }
  for (const Op* op : compiler::all_ops()) {
    // An internal operator is suggested only for a name with its prefix.
    const std::string_view prefix = family_of(*op).prefix;
    if ((prefix != "core." && prefix != "prim.") || name.starts_with(prefix)) known.push_back(op->name);
  }
  throw Error(fmt::format("there is no operator named '{}'{}\n`relayc --help-ops` lists them all",
                          printable(name), did_you_mean(name, known)));
}

void help_operators_command() {
  std::string contents;
  std::string sections;
  for (const OperatorFamily& family : kOperatorFamilies) {
    contents += fmt::format("| [{}](#{}) | {} |\n", family.title, heading_anchor(family.title),
                            family.prefix.empty() ? "no prefix" : fmt::format("`{}*`", family.prefix));
    sections += fmt::format("\n## {}\n", family.title);
    if (!family.remark.empty()) sections += "\n" + wrapped(std::string(family.remark), "", 0, kPageColumns);
    for (const Op* op : compiler::all_ops()) {
      if (&family_of(*op) == &family) sections += page_entry(*op);
    }
  }
  print(fmt::format("{}\n| Section | Names |\n| --- | --- |\n{}{}", kPageIntroduction, contents, sections));
}

}  // namespace relay
