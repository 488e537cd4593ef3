#include "compiler/tuning/records.h"
#include "tests/fuzz/readers/common.h"
#include "tests/fuzz/readers/readers.h"

namespace relay::fuzz {

void try_tuning_records(std::string_view bytes) {
  compiler::TuningRecords().read(scratch_file("records.json", bytes));
}

}  // namespace relay::fuzz
