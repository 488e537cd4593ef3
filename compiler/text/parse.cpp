#include "compiler/text/parse.h"

#include "compiler/text/linker.h"

namespace relay::compiler {

Module parse_module(std::string text, const std::string& path, const ParseOptions& options) {
  return text::Linker(text::source_of(path, std::move(text))).link(options);
}

}  // namespace relay::compiler
