#include "runtime/error.h"

namespace relay {

void internal_error(std::string_view what, std::source_location where) {
  std::string_view file = where.file_name();
  file.remove_prefix(file.rfind('/') + 1);
  throw InternalError(fmt::format("internal error: {} ({}:{})", what, file, where.line()));
}

}  // namespace relay
