#pragma once

#include <CLI/CLI.hpp>
#include <map>
#include <string>

namespace rankfold::cli {

/// An option that takes one of a few words, each of which stands for a value.
template <class Value>
CLI::Option* add_choice(CLI::App& command, const std::string& name, Value& target,
                        const std::map<std::string, Value>& values, const std::string& description) {
  std::vector<std::string> words;
  std::string default_word;
  for (const auto& [word, value] : values) {
    words.push_back(word);
    if (value == target) default_word = word;
  }
  return command
      .add_option_function<std::string>(
          name, [&target, values](const std::string& word) { target = values.at(word); }, description)
      ->transform(CLI::IsMember(words, CLI::ignore_case))
      ->default_str(default_word);
}

}  // namespace rankfold::cli
