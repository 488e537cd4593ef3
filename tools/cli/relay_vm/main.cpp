// relay-vm's command line.

#include "runtime/file.h"
#include "runtime/thread_pool.h"
#include "runtime/wording.h"
#include "tools/cli/common/flags.h"
#include "tools/cli/common/interrupt.h"
#include "tools/cli/relay_vm/commands.h"

namespace relay {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "relay-vm " RELAY_VERSION);
    app_.require_subcommand(0, 1);
    add_run();
    add_disasm();
    add_info();
    add_bench();
    add_profile();
#ifdef RELAY_HAS_PIPELINE
    add_pipeline();
#endif
  }

  int run(int argc, char** argv) {
    if (argc > 1 && argv[1][0] != '-' && !actions_.contains(argv[1])) return refuse_command(argv[1]);
    if (const std::optional<int> code = parse_flags(app_, argc, argv)) return *code;
    if (app_.get_subcommands().empty()) {
      note(app_.help());
      return kExitBadUsage;
    }
    return report_errors(app_.get_name(), actions_.at(app_.get_subcommands().front()->get_name()));
  }

 private:
  int refuse_command(const std::string& word) const {
    std::vector<std::string> names;
    for (const auto& [name, action] : actions_) names.push_back(name);
    std::string hint = "the commands are " + comma_separated(names);
    if (const auto meant = closest_name(word, names)) hint = fmt::format("did you mean {}?", *meant);
    if (has_extension(word, ".rvm")) hint = fmt::format("did you mean `relay-vm run {}`?", word);
    if (word == "compile" || word == "build") hint = "relayc compiles models";
    note(fmt::format("relay-vm: error: there is no command '{}'\n  {}\n  see `relay-vm --help`\n", word,
                     hint));
    return kExitBadUsage;
  }

  CLI::App& add_command(const std::string& name, const std::string& summary, std::function<void()> action) {
    actions_.emplace(name, std::move(action));
    return *app_.add_subcommand(name, summary);
  }

  void add_file(CLI::App& command) {
    command.add_option("FILE", call_.path, "A .rvm file from relayc")->required()->type_name("");
  }

  void add_json_flag(CLI::App& command) { command.add_flag("--json", json_, "Report as JSON"); }

  void add_call_flags(CLI::App& command) {
    add_file(command);
    command.add_option("--function", call_.function, "The function to call (default main)")
        ->type_name("NAME");
    command.add_flag("--mmap", call_.mmap, "Map the file, to share its weights, and leave them unchecked");
    add_input_flags(command, call_.inputs);
    const auto set_dimensions = [this](const std::vector<std::string>& texts) {
      for (const std::string& text : texts) {
        const auto [name, size] = parse_dimension(text);
        call_.inputs.dimensions[name] = size;
      }
    };
    command
        .add_option_function<std::vector<std::string>>("--dim", set_dimensions,
                                                       "The size of a named dimension for --fill (default 1)")
        ->type_name("NAME=SIZE")
        ->allow_extra_args(false)
        ->needs("--fill");
    command.add_option("--threads", call_.vm.threads, "Threads for kernels (default: the CPUs available)")
        ->transform(number_between(0, ThreadPool::kMaxThreads))
        ->type_name("N");
    add_limit_flags(command, call_.vm.run);
  }

  void add_repetition_flags(CLI::App& command) {
    CLI::Option* runs = command.add_option("--runs", repetition_.runs, "Time exactly this many runs")
                            ->transform(number_between(1, 1e8))
                            ->type_name("N");
    command.add_option("--seconds", repetition_.seconds, "Time runs for about this long (default 1)")
        ->transform(number_between(0, 1e9))
        ->type_name("SECONDS")
        ->excludes(runs);
  }

  void add_run() {
    CLI::App& command = add_command("run", "Call a function, and print or save its result",
                                    [this] { run_command(call_, results_); });
    add_call_flags(command);
    command.add_option("-o,--output", results_.output, "Write the result to a .npz, .npy or .json file")
        ->check(result_path())
        ->type_name("FILE");
    add_expect_flags(command, results_);
    const auto add_check = [&](const char* flag, NumberCheck check, const char* help) {
      return command.add_flag_callback(flag, [this, check] { call_.vm.run.number_check = check; }, help);
    };
    add_check("--check-finite", NumberCheck::Finite,
              "Stop at the first kernel that makes a NaN or an infinity")
        ->excludes(add_check("--check-nan", NumberCheck::Nan, "The same, but let infinities pass"));
  }

  void add_disasm() {
    CLI::App& command =
        add_command("disasm", "List the bytecode", [this] { disasm_command(call_.path, listed_function_); });
    add_file(command);
    command.add_option("--function", listed_function_, "List only this function")->type_name("NAME");
  }

  void add_info() {
    CLI::App& command = add_command("info", "Show signatures, sizes and the CPU features needed",
                                    [this] { info_command(call_.path, json_); });
    add_file(command);
    command.add_flag("--verify")->description("Check every checksum, as is done anyway");
    add_json_flag(command);
  }

  void add_bench() {
    CLI::App& command = add_command("bench", "Measure latency and memory",
                                    [this] { bench_command(call_, repetition_, json_); });
    add_call_flags(command);
    add_repetition_flags(command);
    add_json_flag(command);
  }

  void add_profile() {
    CLI::App& command = add_command("profile", "Show where the time goes, by kernel",
                                    [this] { profile_command(call_, repetition_, json_, trace_path_); });
    add_call_flags(command);
    add_repetition_flags(command);
    add_json_flag(command);
    command.add_option("--trace", trace_path_, "Write a trace that Perfetto opens")->type_name("FILE");
  }

  void add_pipeline() {
    CLI::App& command = add_command("pipeline", "Stream a folder of inputs through several modules",
                                    [this] { pipeline_command(pipeline_, json_); });
    command.add_option("CONFIG", pipeline_.config_path, "A JSON configuration, ours or TVM's")
        ->required()
        ->type_name("");
    CLI::Option* input =
        command.add_option("-i,--input", pipeline_.input_folder,
                           "A folder with a file for each item; without it, only check CONFIG");
    CLI::Option* output =
        command.add_option("-o,--output", pipeline_.output_folder, "A folder for a .npz file of each result");
    input->type_name("FOLDER")->needs(output);
    output->type_name("FOLDER")->needs(input);
    const auto set_params = [this](const std::vector<std::string>& texts) {
      for (const std::string& text : texts) {
        const size_t equals = text.find('=');
        if (equals == std::string::npos)
          throw CLI::ValidationError("--params", fmt::format("expected GROUP=FILE, not '{}'", text));
        pipeline_.params.emplace_back(text.substr(0, equals), text.substr(equals + 1));
      }
    };
    command
        .add_option_function<std::vector<std::string>>("--params", set_params,
                                                       "Tensors for a parameter group")
        ->type_name("GROUP=FILE")
        ->allow_extra_args(false);
    add_json_flag(command);
  }

  CLI::App app_{"Runs, inspects and measures the .rvm files that relayc makes.", "relay-vm"};
  std::map<std::string, std::function<void()>> actions_;
  CallOptions call_;
  ResultOptions results_;
  Repetition repetition_;
  PipelineOptions pipeline_;
  std::string listed_function_;
  std::string trace_path_;
  bool json_ = false;
};

}  // namespace
}  // namespace relay

int main(int argc, char** argv) {
  const int code = relay::CommandLine().run(argc, argv);
  relay::exit_if_interrupted();
  return code;
}
