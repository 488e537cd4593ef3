// relayc's command line.

#include <filesystem>

#include "tools/cli/common/flags.h"
#include "tools/cli/common/interrupt.h"
#include "tools/cli/relayc/commands.h"

namespace relay {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "relayc " RELAY_VERSION);
    add_help_flags();
    add_model_flags();
    CLI::Option* interpret =
        app_.add_flag("--interpret", interpret_, "Run in the reference interpreter instead of compiling");
    add_build_flags(*app_.add_option_group("Compiling"), interpret);
    add_tuning_flags(*app_.add_option_group("Tuning, which is optional"), interpret);
    add_interpret_flags(*app_.add_option_group("With --interpret"), interpret);
    app_.callback([this] {
      if (!help_operator_ && !help_operators_) check_output();
    });
  }

  int run(int argc, char** argv) {
    if (const std::optional<int> code = parse_flags(app_, argc, argv)) return *code;
    return report_errors(app_.get_name(), [this] {
      if (help_operator_) return help_operator_command(*help_operator_);
      if (help_operators_) return help_operators_command();
      running_.results.output = build_.output;
      if (interpret_) return interpret_command(model_, running_);
      build_.list_tasks ? list_tasks_command(model_, build_) : build_command(model_, build_);
    });
  }

 private:
  /// Adds a flag that may repeat, and whose values `read` may refuse with an Error.
  static CLI::Option* add_parsed(CLI::App& app, const std::string& flag,
                                 const std::function<void(const std::string&)>& read,
                                 const std::string& help) {
    const auto read_all = [=](const std::vector<std::string>& texts) {
      try {
        for (const std::string& text : texts) read(text);
      } catch (const Error& error) {
        throw CLI::ValidationError(flag, error.what());
      }
    };
    return app.add_option_function<std::vector<std::string>>(flag, read_all, help)->allow_extra_args(false);
  }

  /// These need no MODEL. CLI11 runs their callbacks before it looks for what is required.
  void add_help_flags() {
    const auto need_no_model = [this] { app_.get_option("MODEL")->required(false); };
    CLI::Option* one = app_.add_option_function<std::string>(
                               "--help-op",
                               [this, need_no_model](const std::string& name) {
                                 help_operator_ = name;
                                 need_no_model();
                               },
                               "Describe an operator: its inputs, attributes and defaults")
                           ->type_name("NAME");
    app_.add_flag_callback(
            "--help-ops",
            [this, need_no_model] {
              help_operators_ = true;
              need_no_model();
            },
            "Describe every operator, in Markdown")
        ->excludes(one);
  }

  void add_model_flags() {
    app_.add_option("MODEL", model_.path, "A .onnx file, or Relay text")->required()->type_name("");
    app_.add_option("-o,--output", build_.output, "The .rvm file, the listing, or the interpreter's result")
        ->type_name("FILE")
        ->excludes("--help-op", "--help-ops");
    app_.add_option("--params", model_.params,
                    "Bind parameters as constants, by name: .params, .npz, .safetensors")
        ->type_name("FILE")
        ->allow_extra_args(false);
    add_parsed(
        app_, "--input-shapes",
        [this](const std::string& text) { compiler::parse_input_shapes(text, model_.load.input_shapes); },
        "Fix the shapes of inputs: \"x:[1,3,224,224] ids:[1,?]\"")
        ->type_name("SHAPES");
    add_parsed(
        app_, "--dim",
        [this](const std::string& text) {
          const auto [name, size] = parse_dimension(text);
          model_.load.dims[name] = size;
        },
        "Fix a named dimension")
        ->type_name("NAME=SIZE");
    app_.add_option("--outputs", model_.load.outputs, "Add the values with such names to the results")
        ->type_name("PATTERN")
        ->allow_extra_args(false);
    CLI::Option* state = app_.add_option("--state", model_.state,
                                         "Add streams, which keep these outputs as the next call's inputs")
                             ->type_name("INPUT=OUTPUT")
                             ->allow_extra_args(false);
    app_.add_option("--cache", model_.cache, "The type in which a stream stores the tensors that grow")
        ->check(CLI::IsMember({"float32", "float16"}).description(""))
        ->type_name("float32|float16")
        ->needs(state);
  }

  void add_build_flags(CLI::App& group, CLI::Option* interpret) {
    compiler::CompileOptions& options = build_.compile;
    add_parsed(
        group, "--target",
        [&options](const std::string& name) { options.targets = compiler::parse_targets(name); },
        "native (default), x86-64, x86-64-v2, x86-64-v3[+vnni], x86-64-v4[+vnni][+bf16][+amx] or "
        "aarch64[+dotprod][+bf16][+i8mm]; "
        "or a list")
        ->type_name("CPU[,CPU...]");
    group.add_option("-O", options.optimization_level, "How much to optimise (default 3)")
        ->transform(number_between(0, 3))
        ->type_name("0..3");
    group.add_option("--weights", options.weights, "Store weights smaller; arithmetic stays float32")
        ->check(CLI::IsMember({"float32", "float16", "bf16", "int8", "int4"}).description(""))
        ->type_name("float32|float16|bf16|int8|int4");
    group.add_option("--compute", options.compute, "Multiply in a lower precision, in the layers that gain")
        ->check(CLI::IsMember({"float32", "bf16", "int8"}).description(""))
        ->type_name("float32|bf16|int8");
    group
        .add_option("--keep-float", options.keep_float,
                    "Exempt from --compute the layers with this in their names")
        ->type_name("PATTERN")
        ->allow_extra_args(false);
    group
        .add_option("--check-with", build_.check_with,
                    "Show the error against float32 on these inputs, given as for -i")
        ->type_name("INPUT")
        ->allow_extra_args(false)
        ->excludes(interpret);
    group.add_option("--emit", build_.emit, "Write a listing instead of a .rvm file")
        ->check(CLI::IsMember({"relay", "optimized", "lowered", "llvm", "asm"}).description(""))
        ->type_name("relay|optimized|lowered|llvm|asm")
        ->excludes(interpret);
    group.add_flag("--with-weights", build_.with_weights, "Put the weights in the listing itself")
        ->needs("--emit");
    const std::vector<std::string_view> names = compiler::pass_names();
    const std::vector<std::string> passes(names.begin(), names.end());
    group.add_option("--print-ir-after", build_.print_ir_after, "Show the program after a pass")
        ->check(CLI::IsMember(passes).description(""))
        ->type_name("PASS")
        ->allow_extra_args(false);
    group.add_flag("--time-passes", build_.time_passes, "Show how long each pass takes");
  }

  void add_tuning_flags(CLI::App& group, CLI::Option* interpret) {
    CLI::Option* list = group.add_flag("--list-tasks", build_.list_tasks, "List the distinct heavy kernels")
                            ->excludes(interpret);
    group
        .add_option("--tune", build_.tune_seconds,
                    "Time other schedules for about this long, and record the best")
        ->transform(number_between(0.001, 1e9))
        ->type_name("SECONDS")
        ->excludes(interpret, list);
    group.add_option("--records", build_.records, "The tuning records to use, and for --tune to add to")
        ->type_name("FILE");
  }

  void add_interpret_flags(CLI::App& group, CLI::Option* interpret) {
    group.add_option("--function", running_.function, "The function to call (default main)")
        ->type_name("NAME");
    add_input_flags(group, running_.inputs);
    add_expect_flags(group, running_.results);
    add_limit_flags(group, running_.run);
    for (CLI::Option* option : group.get_options()) {
      if (option != group.get_help_ptr()) option->needs(interpret);
    }
  }

  void check_output() const {
    const std::string& output = build_.output;
    if (output.empty()) {
      if (!interpret_ && !build_.list_tasks && build_.emit.empty() && build_.check_with.empty())
        throw CLI::ValidationError("name the file to write with -o, as in -o model.rvm");
      return;
    }
    if (const std::string problem = interpret_ ? result_path()(output) : ""; !problem.empty())
      throw CLI::ValidationError("-o", problem);
    std::vector<std::string> read = model_.params;
    read.push_back(model_.path);
    for (const std::string& path : read) {
      std::error_code missing;
      if (std::filesystem::equivalent(path, output, missing))
        throw CLI::ValidationError("-o", "it would replace the input " + path);
    }
  }

  CLI::App app_{"Compiles a Relay or ONNX model into one .rvm file, which relay-vm runs.", "relayc"};
  ModelOptions model_;
  BuildOptions build_;
  InterpretOptions running_;
  bool interpret_ = false;
  std::optional<std::string> help_operator_;
  bool help_operators_ = false;
};

}  // namespace
}  // namespace relay

int main(int argc, char** argv) {
  const int code = relay::CommandLine().run(argc, argv);
  relay::exit_if_interrupted();
  return code;
}
