#include "compiler/text/parse.h"

#include "compiler/text/linker.h"

namespace relay::compiler {

Module parse_module(std::string text, const std::string& path, const ParseOptions& options) {
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    fail("{}: the text is in UTF-16; save it as UTF-8", path);
  }
  return text::Linker(std::make_shared<const Source>(path, std::move(text))).link(options);
}

}  // namespace relay::compiler
