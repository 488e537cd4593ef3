#include "compiler/tuning/records.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/json.h"

namespace relay::compiler {
namespace {

constexpr int64_t kRecordsVersion = 1;

std::string text_at(const JsonValue& record, std::string_view key) {
  return std::string(record.at(key).string());
}

double number_of(const JsonValue& value) {
  const auto* real = value.get_if<double>();
  return real != nullptr ? *real : static_cast<double>(value.integer());
}

}  // namespace

void TuningRecords::read(const std::string& path) {
  const std::string text = read_file(path);
  std::string place;
  try {
    const JsonDocument document(text);
    if (const int64_t version = document.root().at("version").integer(); version != kRecordsVersion) {
      fail("these records are of version {}, and this relayc reads version {}", version, kRecordsVersion);
    }
    size_t index = 0;
    for (const JsonValue& record : document.root().at("records").list()) {
      place = fmt::format("records[{}]: ", index++);
      set({text_at(record, "cpu"), text_at(record, "target"), text_at(record, "task")},
          {text_at(record, "schedule"), text_at(record, "kernel"), number_of(record.at("speedup"))});
    }
  } catch (const Error& error) {
    fail("{}: {}{}", path, place, error.what());
  }
}

void TuningRecords::write(const std::string& path) const {
  nlohmann::ordered_json records = nlohmann::ordered_json::array();
  for (const auto& [key, choice] : choices_) {
    records.push_back({{"cpu", key.cpu},
                       {"target", key.target},
                       {"task", key.task},
                       {"schedule", choice.schedule},
                       {"kernel", choice.summary},
                       {"speedup", std::round(choice.speedup * 1000) / 1000}});
  }
  const nlohmann::ordered_json file = {{"version", kRecordsVersion}, {"records", records}};
  write_file(path, file.dump(1, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n");
}

std::vector<std::string> TuningRecords::tasks_for(const Target& target) const {
  std::vector<std::string> tasks;
  for (const auto& [key, choice] : choices_) {
    if (find(target, key.task) == &choice) tasks.push_back(key.task);
  }
  return tasks;
}

const TuningRecords::Choice* TuningRecords::find(const Target& target, const std::string& task) const {
  auto found = choices_.find({host_cpu(), target.name, task});
  // Extensions leave most kernels as they are on the level alone.
  if (found == choices_.end()) found = choices_.find({host_cpu(), target.level(), task});
  return found == choices_.end() ? nullptr : &found->second;
}

const std::string& host_cpu() {
  // Virtual machines give whole generations one name, so the numbers count too.
  static const std::string name = [] {
    std::ifstream info("/proc/cpuinfo");
    std::string fields;
    for (std::string line; std::getline(info, line) && !line.empty();) {
      for (const std::string_view field :
           {"cpu family\t", "model\t", "model name\t", "CPU implementer\t", "CPU part\t"}) {
        if (line.starts_with(field))
          fields += (fields.empty() ? "" : "/") + line.substr(std::min(line.find(':') + 2, line.size()));
      }
    }
    return fields;
  }();
  return name;
}

}  // namespace relay::compiler
