#include "compiler/text/linker.h"

#include <algorithm>

#include "compiler/ir/op.h"
#include "compiler/text/function_parser.h"
#include "compiler/text/kernel_parser.h"
#include "compiler/text/prelude.h"
#include "compiler/text/type_parser.h"
#include "runtime/wording.h"

namespace relay::compiler::text {
namespace {

using Declared = Declaration::Kind;

constexpr size_t kMaxCharactersReread = size_t{1} << 24;

}  // namespace

Linker::Linker(std::shared_ptr<const Source> source) : texts_(std::move(source)) {}

Module Linker::link(const ParseOptions& options) && {
  import_models(options);
  declare_texts();
  check_unused_definitions();
  for (; !pending_.empty(); pending_.pop_front()) {
    const PendingFunction next = pending_.front();
    Function function = at_place(next.declaration->location, [&] {
      return FunctionParser(*this, *next.outline, *next.declaration).parse();
    });
    function.name = module_.functions[next.id].name;
    // A file that TVM printed may carry hundreds of tensor array functions, which are not the user's.
    if (next.outline != &texts_.first() || tensor_array_dtype(function.name)) function.exported = false;
    if (!texts_.holding(next.declaration->location))
      function.list_access = list_access_of(next.declaration->name);
    module_.functions[next.id] = std::move(function);
  }
  report_unknown_operators();
  return std::move(module_);
}

void Linker::import_models(const ParseOptions& options) {
  for (const Texts::Entry& entry : texts_.entries()) {
    const Declaration& declaration = *entry.declaration;
    if (declaration.kind != Declared::Import) continue;
    if (!options.import_model) fail_at(declaration.location, "models cannot be imported here");
    try {
      const std::string path = beside(*declaration.location.source, declaration.import_path);
      for (const FunctionId id : options.import_model(module_, path, declaration.name, declaration.state))
        functions_[module_.functions[id].name] = id;
    } catch (const Error& error) {
      fail_at(declaration.location, "cannot import {}\n{}", quote(declaration.import_path), error.what());
    }
  }
  for (Function& function : module_.functions) {
    function.exported = false;
    const Declaration* rival = texts_.find_global(function.name);
    if (rival && rival->kind != Declared::Import) {
      fail_at(rival->location, "an imported model already has a function named @{}", function.name);
    }
  }
  for (int type = 0; type < std::ssize(module_.types); ++type) {
    const TypeDefinition& definition = module_.types[type];
    if (const Declaration* rival = texts_.find_type(definition.name)) {
      fail_at(rival->location, "an imported model already has a type named {}", definition.name);
    }
    types_[definition.name] = type;
    for (int i = 0; i < std::ssize(definition.constructors); ++i) {
      constructors_[definition.constructors[i].name].push_back({type, i});
    }
  }
}

void Linker::declare_texts() {
  for (const Texts::Entry& entry : texts_.entries()) {
    const Declaration& declaration = *entry.declaration;
    if (declaration.kind == Declared::Function) {
      functions_[declaration.name] = declare_function(*entry.outline, declaration, declaration.name);
    } else if (declaration.kind == Declared::Kernel) {
      module_.kernels.push_back(
          at_place(declaration.location, [&] { return parse_kernel(*this, declaration); }));
      kernels_[declaration.name] = module_.kernels.back();
    } else if (declaration.kind == Declared::Type || declaration.kind == Declared::ExternType) {
      const int type = declare_type(declaration);
      for (int i = 0; i < std::ssize(declaration.constructors); ++i) {
        std::vector<ConstructorId>& meanings = constructors_[declaration.constructors[i]];
        if (!meanings.empty() && meanings.back().type == type) {
          fail_at(declaration.location, "{} has two constructors named {}", declaration.name,
                  declaration.constructors[i]);
        }
        meanings.push_back({type, i});
      }
    }
  }
  for (const Texts::Entry& entry : texts_.entries()) {
    const Declaration& declaration = *entry.declaration;
    if (declaration.is_type() && (declaration.name == "Tensor" || parse_dtype(declaration.name)))
      fail_at(declaration.location, "{} is a built-in type", declaration.name);
    if (declaration.kind != Declared::Type) continue;
    at_place(declaration.location, [&] { define_type(types_.at(declaration.name), declaration); });
  }
}

/// Constants and aliases are read where they are used, which may be nowhere.
void Linker::check_unused_definitions() {
  for (const auto& [outline, declaration] : texts_.entries()) {
    if (declaration->kind == Declared::Constant)
      FunctionParser(*this, *outline, *declaration).constant(*declaration);
    if (declaration->kind != Declared::TypeAlias) continue;
    Lexer lexer(outline->source);
    TypeParser(lexer, *this).aliased_type(*declaration);
  }
}

const Declaration* Linker::find_constant(std::string_view name, const Location& user) {
  const Declaration* found = texts_.find_global(name);
  return found && found->kind == Declared::Constant && texts_.holding(user) ? found : nullptr;
}

const Declaration* Linker::find_alias(std::string_view name, const Location& user) {
  const Declaration* found = texts_.find_type(name);
  return found && found->kind == Declared::TypeAlias && texts_.holding(user) ? found : nullptr;
}

void Linker::note_reading(const Declaration& definition) {
  characters_reread_ += definition.end - definition.rest;
  if (characters_reread_ > kMaxCharactersReread)
    fail_at(definition.location, "the uses of constants and aliases stand for over {} characters",
            kMaxCharactersReread);
}

std::vector<std::string> Linker::type_names() {
  std::vector<std::string> names = {"Tensor"};
  for (int dtype = 0; dtype < kDTypeCount; ++dtype) names.emplace_back(to_string(static_cast<DType>(dtype)));
  for (const auto& [name, place] : prelude_for("").types) names.push_back(name);
  for (const Texts::Entry& entry : texts_.entries()) {
    if (entry.declaration->is_type()) names.push_back(entry.declaration->name);
  }
  return names;
}

int Linker::declare_type(const Declaration& declaration) {
  module_.types.push_back(
      {declaration.name, declaration.type_parameters, {}, declaration.kind == Declared::ExternType});
  return types_[declaration.name] = static_cast<int>(module_.types.size()) - 1;
}

void Linker::define_type(int type, const Declaration& declaration) {
  Lexer lexer(declaration.location.source, declaration.rest);
  TypeParser types(lexer, *this);
  types.variables = declaration.type_parameters;
  lexer.expect("{");
  lexer.list_until("}", [&] {
    TypeDefinition::Constructor constructor{std::string(lexer.next().text)};
    if (lexer.accept("(")) {
      lexer.list_until(")", [&] { constructor.fields.push_back(erase_symbols(types.type())); });
    }
    module_.types[type].constructors.push_back(std::move(constructor));
  });
}

FunctionId Linker::declare_function(const Outline& outline, const Declaration& declaration,
                                    std::string name) {
  const auto id = static_cast<FunctionId>(module_.functions.size());
  module_.functions.push_back({.name = std::move(name)});
  pending_.push_back({id, &outline, &declaration});
  return id;
}

FunctionId Linker::function(const std::string& name, const Location& user) {
  if (texts_.holding(user)) {
    if (const auto own = functions_.find(name); own != functions_.end()) return own->second;
    if (kernels_.contains(name)) {
      fail_at(user, "@{0} is a kernel\ncall it with call_tir(@{0}, (inputs...))", name);
    }
  }
  if (const auto linked = prelude_functions_.find(name); linked != prelude_functions_.end()) {
    return linked->second;
  }
  const Outline& prelude = prelude_for(name);
  const Declaration* declaration = prelude.find_global(name);
  if (!declaration) {
    std::vector<std::string> known;
    for (const auto& [other, place] : prelude.globals) known.push_back(other);
    for (const Texts::Entry& entry : texts_.entries()) {
      if (!entry.declaration->is_type()) known.push_back(entry.declaration->name);
    }
    fail_at(user, "there is no function named @{}{}", name,
            find_op(name) ? fmt::format("\nthe operator {} is written without @", name)
                          : did_you_mean(name, known, "@"));
  }
  std::string unique = name;
  while (texts_.find_global(unique) || module_.find_function(unique)) unique.insert(0, "prelude_");
  return prelude_functions_[name] = declare_function(prelude, *declaration, unique);
}

std::shared_ptr<const Kernel> Linker::kernel(const std::string& name, const Location& user) const {
  if (const auto entry = kernels_.find(name); entry != kernels_.end()) return entry->second;
  if (functions_.contains(name)) {
    fail_at(user, "@{0} is a function, not a kernel\ncall it as @{0}(...)", name);
  }
  fail_at(user, "there is no kernel named @{}", name);
}

std::optional<int> Linker::find_type(std::string_view name) {
  if (const auto known = types_.find(name); known != types_.end()) return known->second;
  const Declaration* declaration = prelude_for(name).find_type(name);
  if (!declaration) return std::nullopt;
  const int type = declare_type(*declaration);
  define_type(type, *declaration);
  return type;
}

std::optional<ConstructorId> Linker::find_in_type(std::string_view type, std::string_view constructor) {
  const std::optional<int> place = find_type(type);
  if (!place) return std::nullopt;
  const auto& constructors = module_.types[*place].constructors;
  const auto found = std::ranges::find(constructors, constructor, &TypeDefinition::Constructor::name);
  if (found == constructors.end()) return std::nullopt;
  return ConstructorId{*place, static_cast<int>(found - constructors.begin())};
}

std::optional<ConstructorId> Linker::find_constructor(std::string_view name, const Location& user) {
  const bool in_text = texts_.holding(user) != nullptr;
  if (const auto own = constructors_.find(name); in_text && own != constructors_.end()) {
    const std::vector<ConstructorId>& meanings = own->second;
    if (meanings.size() == 1) return meanings[0];
    fail_at(user, "{0} is a constructor of both {1} and {2}\nwrite {1}.{0} or {2}.{0}", name,
            module_.types[meanings[0].type].name, module_.types[meanings[1].type].name);
  }
  if (const size_t dot = name.rfind('.'); dot != std::string_view::npos) {
    return find_in_type(name.substr(0, dot), name.substr(dot + 1));
  }
  for (const Declaration& declaration : prelude_for(name).declarations) {
    if (std::ranges::count(declaration.constructors, name) == 0) continue;
    const std::optional<ConstructorId> found = find_in_type(declaration.name, name);
    const Declaration* own = texts_.find_type(declaration.name);
    if (!found && own && !in_text) {
      fail_at(own->location,
              "the prelude functions in use need {} to have the constructor {}\nrename this type", own->name,
              name);
    }
    return found;
  }
  return std::nullopt;
}

const Outline& Linker::prelude_for(std::string_view name) {
  const std::optional<DType> dtype = tensor_array_dtype(name);
  auto part = prelude_.find(dtype);
  if (part == prelude_.end()) {
    const auto source =
        std::make_shared<const Source>("prelude", dtype ? tensor_array_text(*dtype) : prelude_text());
    part = prelude_.emplace(dtype, Outline(source)).first;
  }
  return part->second;
}

void Linker::note_unknown_operator(std::string_view name, const Location& location) {
  unknown_operators_.emplace(name, location);
}

void Linker::report_unknown_operators() const {
  if (unknown_operators_.empty()) return;
  const auto first =
      std::ranges::min_element(unknown_operators_, {}, [](const auto& entry) { return entry.second.offset; });
  std::vector<std::string> known = built_in_names();
  for (const Op* op : all_ops()) {
    if (!op->name.starts_with("core.") && !op->name.starts_with("prim.")) known.push_back(op->name);
  }
  for (const auto& [name, id] : functions_) known.push_back("@" + name);
  for (const auto& [name, meanings] : constructors_) known.push_back(name);
  fail_at(first->second, "unknown or unsupported operator{}: {}{}", unknown_operators_.size() > 1 ? "s" : "",
          comma_separated(unknown_operators_, [](const auto& entry) { return entry.first; }),
          did_you_mean(first->first, known));
}

}  // namespace relay::compiler::text
