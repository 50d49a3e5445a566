#include "cli/gate_command.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <filesystem>
#include <sstream>

#include "cli/output_guard.hpp"
#include "rankfold/merge.hpp"
#include "study/public_paths.hpp"
#include "support/os_file.hpp"
#include "support/text.hpp"

namespace rankfold::cli {
namespace {

class GateConfig final : public CLI::ConfigTOML {
 public:
  explicit GateConfig(const CLI::App& program) : program_(program) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    std::string text(std::istreambuf_iterator<char>(input), {});
    std::replace(text.begin(), text.end(), '\r', '\n');  // CLI11 ends lines only at the latter.
    std::istringstream lines(text);
    std::vector<CLI::ConfigItem> items = CLI::ConfigTOML::from_config(lines);
    for (CLI::ConfigItem& item : items) {
      std::replace(item.name.begin(), item.name.end(), '_', '-');
      for (const CLI::App* command : program_.get_subcommands()) {
        if (item.parents.empty()) item.parents.push_back(command->get_name());
      }
    }
    return items;
  }

 private:
  const CLI::App& program_;
};

}  // namespace

void add_gate_options(CLI::App& command, GateArguments& arguments) {
  command.fallthrough()->footer("--config FILE reads any of these options from a TOML file.");
  command
      .add_option("--tolerance", arguments.options.tolerance_percent,
                  "The percentage by which a run may be worse")
      ->check([](const std::string& text) {
        const auto percent = parse_real(text);
        return percent >= 0 && percent <= 1e6 ? "" : "give a percentage as a plain number, such as 5";
      })
      ->capture_default_str();
  command
      .add_option_function<size_t>(
          "--warmup", [&](size_t count) { arguments.options.warmup_steps = count; },
          "Leading steps to drop [default: those over 5 % slower than the rest]")
      ->check(CLI::Range(0, INT32_MAX).description(""));
  command.add_flag("--allow-incomplete", arguments.options.allows_incomplete,
                   "Compare the ranks that all runs have");
  command.add_option("--json", arguments.json_path, "Also write this JSON file");
  command.add_option("--junit", arguments.junit_path, "Also write this JUnit file");
  command.add_option("--markdown", arguments.markdown_path, "Also write this Markdown file");
}

CLI::Option* add_label_option(CLI::App& command, std::vector<std::string>& labels) {
  return command.add_option("--label", labels, "KEY=VALUE that the history's runs must have; may repeat")
      ->allow_extra_args(false)
      ->check([](const std::string& text) {
        return text.find('=') != std::string::npos ? "" : "give KEY=VALUE";
      });
}

void add_config_option(CLI::App& program) {
  program.set_config("--config")->group("");
  program.config_formatter(std::make_shared<GateConfig>(program));
  program.allow_config_extras(CLI::config_extras_mode::error);
}

void refuse_inputs_as_output(const std::string& path, const std::vector<std::string>& result_paths) {
  if (std::error_code absent; !std::filesystem::exists(path, absent)) return;
  refuse_profile_as_output(path);
  for (const std::string& result_path : result_paths) refuse_input_as_output(path, StoredResult(result_path));
}

ExitStatus run_gate(std::string_view name, const GateArguments& arguments,
                    const std::vector<std::string>& result_paths, FunctionRef<GateOutput()> judge) {
  for (const std::string& path : {arguments.json_path, arguments.junit_path, arguments.markdown_path}) {
    if (is_database_file(path)) throw UsageError(printable(path) + " is a database");
    refuse_inputs_as_output(path, result_paths);
  }
  const GateOutput output = [&] {
    try {
      return judge();
    } catch (const NotComparable& refusal) {
      fmt::print(stderr, "rankfold: error: {}\n", printable(refusal.what()));
      return describe_refusal(refusal);
    }
  }();
  if (output.gate.outcome() != Outcome::not_comparable) fmt::print("{}", output.document.text);
  if (!arguments.json_path.empty()) replace_file(arguments.json_path, without_home(output.json));
  if (!arguments.junit_path.empty())
    replace_file(arguments.junit_path, without_home(output.gate.junit(name)));
  if (!arguments.markdown_path.empty())
    replace_file(arguments.markdown_path, without_home(output.document.markdown));
  static constexpr std::array statuses{ExitStatus::done, ExitStatus::too_noisy, ExitStatus::regression,
                                       ExitStatus::incomplete};
  return statuses.at(static_cast<size_t>(output.gate.outcome()));
}

}  // namespace rankfold::cli
