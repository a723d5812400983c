#include "llama/builds/command_inputs.hpp"

#include <regex>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/lists.hpp"
#include "llama/command_line/variables.hpp"

namespace bracket {
namespace {

constexpr std::size_t k_largest_script = 1U << 20U;
constexpr std::size_t k_most_files = 100;

// Naming one file too many only costs a build, so this need not read as exactly as a shell does.
class InputFinder {
 public:
  Strings inputs;

  // `folder` is that of the script, if `text` is one.
  void search(const std::string& text, const fs::path& folder) {
    constexpr std::size_t k_longest_line = 2000;  // std::regex recurses for each letter
    for (const auto& line : split(text, '\n')) search_line(line.substr(0, k_longest_line), folder);
  }

 private:
  void search_line(const std::string& line, const fs::path& folder) {
    static const std::regex k_word(R"((>+ *|tee +(?:-a +)?)?((?:"[^"]*"|'[^']*'|\\ |[^\s;&|<>()`"'])+))");
    // An empty file that is touched, locked or waited for is a signal, and no setting.
    static const std::regex k_signal(R"(\b(touch|flock|until|while) )");
    const bool counts_empty_files = !std::regex_search(line, k_signal);
    for (std::sregex_iterator it(line.begin(), line.end(), k_word), end; it != end; ++it) {
      if ((*it)[1].matched) continue;  // the build writes it
      const std::string word = expanded(replace_all(replace_all(it->str(2), "\"", ""), "'", ""));
      if (is_assignment(word)) assign(m_env, word);
      add_file(expand_home(replace_all(word.substr(word.find('=') + 1), "\\ ", " ")), folder,
               counts_empty_files);
      // As in sh -c 'cd x && ~/build.sh'.
      if (contains(it->str(2), "'") && contains(word, " ") && !contains(word, "'")) search(word, folder);
    }
  }

  std::string expanded(std::string rest) {
    static const std::regex k_variable(R"(\$(?:(\w+)|\{(\w+)(?::?[-=]([^}]*))?\}))");
    std::string word;
    for (std::smatch found; std::regex_search(rest, found, k_variable); rest = found.suffix()) {
      const std::string name = found.str(1) + found.str(2);
      const std::string value = m_env.contains(name) ? m_env.at(name) : found.str(3);
      if (!is_secret_name(name) && !is_one_of(name, {"PWD", "PATH"})) inputs.push_back(value);
      word += found.prefix().str() + value;
    }
    return word + rest;
  }

  void add_file(const std::string& word, const fs::path& folder, bool may_be_empty) {
    fs::path file =
        contains(word, "/") ? word : find_on_path(word, variable(m_env, "PATH")).value_or("").string();
    // A script finds its neighbours in ways that only running it would tell.
    if (!file.is_absolute() || !is_file(file)) file = folder / base_name(word);
    std::error_code ignored;
    // A file of /proc or /sys changes by itself, and claims a size that it does not have.
    const auto content =
        file.is_absolute() && is_file(file) ? read_file(file, k_largest_script) : std::nullopt;
    if (!content || (content->empty() && !may_be_empty) || content->size() != fs::file_size(file, ignored) ||
        content->find('\0') != std::string::npos || has(m_seen, file) || m_seen.size() == k_most_files)
      return;
    m_seen.push_back(file);
    inputs.push_back(*content);
    search(*content, file.parent_path());
  }

  Environment m_env = current_environment();
  std::vector<fs::path> m_seen;
};

}  // namespace

Strings inputs_of_command(const std::string& command) {
  InputFinder finder;
  finder.search(command, {});
  return finder.inputs;
}

}  // namespace bracket
