#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "cli/command.hpp"
#include "pipeline/run_record.hpp"
#include "support/text.hpp"

namespace rankfold::cli {
namespace {

std::vector<const CLI::App*> commands_of(const CLI::App& program) {
  return program.get_subcommands([](const CLI::App* command) { return !command->get_group().empty(); });
}

std::string roff_text(std::string_view text) {
  std::string escaped = "\\&";
  for (const char letter : text)
    escaped += letter == '-' ? "\\-" : letter == '\\' ? "\\e" : std::string(1, letter);
  return escaped;
}

void print_man_page(const CLI::App& program) {
  fmt::print(
      ".TH RANKFOLD 1 \"\" \"rankfold {}\"\n.SH NAME\nrankfold \\- merge the per-rank profiles of a "
      "distributed job\n"
      ".SH SYNOPSIS\n[\\fBmpirun\\fR ...] \\fBrankfold\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR...]\n.SH "
      "DESCRIPTION\n{}\n.SH COMMANDS\n",
      program_version(), roff_text(program.get_description()));
  for (const CLI::App* command : commands_of(program)) {
    fmt::print(".SS {}\n{}.\n", command->get_name(), roff_text(command->get_description()));
    for (const CLI::Option* option : command->get_options()) {
      if (option == command->get_help_ptr()) continue;
      fmt::print(".TP\n.B {} {}\n{}\n", roff_text(option->get_name(false, true)),
                 option->get_type_size() == 0 ? "" : option->get_type_name(),
                 roff_text(option->get_description()));
    }
  }
  fmt::print(
      ".SH EXIT STATUS\n0 done; 1 failed; 2 wrong usage; 3 incomplete or not comparable; 4 regression; 5 too "
      "noisy to decide.\n"
      ".SH EXAMPLE\n{}\n.SH SEE ALSO\nThe manual in share/doc/rankfold.\n",
      roff_text("mpirun --map-by ppr:1:node --bind-to none rankfold merge -d profiles -o merged --report"));
}

void print_completion(const CLI::App& program) {
  std::vector<std::string> names;
  std::string cases;
  for (const CLI::App* command : commands_of(program)) {
    names.push_back(command->get_name());
    std::string flags;
    for (const CLI::Option* option : command->get_options()) {
      for (const std::string& name : option->get_lnames()) flags.append(" --").append(name);
    }
    cases += fmt::format("    {}) words='{}' ;;\n",
                         names.back() == "merge" ? "merge | cluster | -*" : names.back(), trimmed(flags));
  }
  fmt::print(R"sh(# shellcheck shell=bash
_rankfold() {{
  local words='' current=${{COMP_WORDS[COMP_CWORD]}}
  case ${{COMP_WORDS[1]}} in
{}  esac
  if [[ $current != -* ]]; then words=''; fi
  if [[ $COMP_CWORD == 1 && $current != -* ]]; then words='{}'; fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _rankfold rankfold
)sh",
             cases, join(names, " "));
}

}  // namespace

/// Hidden: the build runs it, so that the man page and the completion never fall behind the options.
Command add_manual(CLI::App& program) {
  CLI::App& command = *program.add_subcommand("manual")->group("");
  const CLI::Option* completion = command.add_flag("--completion");
  return {&command, [&program, completion] {
            completion->count() > 0 ? print_completion(program) : print_man_page(program);
            return ExitStatus::done;
          }};
}

}  // namespace rankfold::cli
