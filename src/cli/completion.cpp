#include "base/error.hpp"
#include "base/lists.hpp"
#include "cli/command_table.hpp"
#include "llama/command_line/shell.hpp"

namespace bracket {
namespace {

// For a menu: without the default, and what follows the first clause.
std::string brief_help(const OptionEntry& option) {
  return std::string(trim(option.help.substr(0, option.help.find_first_of("(;"))));
}

Strings spellings(const OptionEntry& option) {
  return option.short_flag.empty() ? Strings{option.flag} : Strings{option.flag, option.short_flag};
}

// With nothing in COMPREPLY, bash completes a file.
std::string bash_script(const CommandTable& commands) {
  std::string cases;
  for (const CommandEntry& command : commands) {
    Strings flags;
    for (const OptionEntry& option : command.options) {
      if (!option.flag.empty()) flags.push_back(option.flag);
      if (option.choices.empty()) continue;
      const Strings patterns = mapped(
          option.flag.empty() ? Strings{command.name} : spellings(option),
          [&](const std::string& it) { return fmt::format("{0}:{1}:[!-]*|{0}:{1}:", command.name, it); });
      cases += fmt::format("    {}) choices='{}'{} ;;\n", join(patterns, "|"), join(option.choices, " "),
                           option.value == "PROBE" ? " probes=1" : "");
    }
    cases += fmt::format("    {}:*:-*) choices='{} --help --help-all' ;;\n", command.name, join(flags, " "));
  }
  return fmt::format(R"(# Made by `llama-bracket completion bash`.
_llama_bracket() {{
  local word=$2 choices='' chosen='' probes=''
  COMPREPLY=()
  # What follows -- is the server's.
  [[ " ${{COMP_WORDS[*]:0:COMP_CWORD}} " != *" -- "* ]] || return 0
  ((COMP_CWORD > 1)) || choices='{} --help --version'
  ((COMP_CWORD == 1)) || case ${{COMP_WORDS[1]}}:$3:$word in
{}  esac
  [[ $word != *,* ]] || chosen=${{word%,*}},
  mapfile -t COMPREPLY < <(compgen -P "$chosen" -W "$choices" -- "${{word##*,}}")
  [[ -n $probes ]] || return 0
  compopt -o plusdirs 2>/dev/null
  mapfile -t -O "${{#COMPREPLY[@]}}" COMPREPLY < <(compgen -f -X '!*.y?(a)ml' -- "$word")
}}
complete -o default -F _llama_bracket llama-bracket
)",
                     join(mapped(commands, &CommandEntry::name), " "), cases);
}

std::string zsh_action(const OptionEntry& option) {
  const std::string choices = join(option.choices, " ");
  if (option.value == "PROBE") return fmt::format("{{compadd {}; _files}}", choices);
  if (!choices.empty()) return option.is_list() ? "_sequence compadd - " + choices : "(" + choices + ")";
  return option.takes_file() ? "_files" : " ";
}

std::string zsh_script(const CommandTable& commands) {
  const auto escaped = [](std::string text) {
    for (const char* special : {"\\", "[", "]", ":", "$"})
      text = replace_all(text, special, std::string("\\") + special);
    return text;
  };
  std::string names;
  std::string cases;
  for (const CommandEntry& command : commands) {
    names += fmt::format("    {}\n", shell_quote(command.name + ":" + command.summary));
    cases += fmt::format("    {}) _arguments -S", command.name);
    for (const OptionEntry& option : command.options) {
      const std::string value =
          option.value.empty() ? "" : fmt::format(":{}:{}", escaped(option.value), zsh_action(option));
      for (const auto& flag : spellings(option))
        cases += " \\\n      " + shell_quote(flag.empty() ? value
                                                          : fmt::format("*{}[{}]{}", flag,
                                                                        escaped(brief_help(option)), value));
    }
    cases +=
        " \\\n      '--help[Examples, and the usual options]' '--help-all[Every option]' '*:file:_files' "
        ";;\n";
  }
  return fmt::format(R"(#compdef llama-bracket
# Made by `llama-bracket completion zsh`.
_llama-bracket() {{
  local -a names=(
{}  )
  if ((CURRENT == 2)); then
    _describe command names
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _llama-bracket ]]; then _llama-bracket "$@"; else compdef _llama-bracket llama-bracket; fi
)",
                     names, cases);
}

std::string fish_script(const CommandTable& commands) {
  const auto in_quotes = [](const std::string& text) {
    return "'" + replace_all(replace_all(text, "\\", "\\\\"), "'", "\\'") + "'";
  };
  std::string out = R"(# Made by `llama-bracket completion fish`.
function __llama_bracket_in
    set -l words (commandline -opc)
    test "$words[2]" = $argv[1]; and not contains -- -- $words
end
)";
  for (const CommandEntry& command : commands) {
    out += fmt::format("complete -c llama-bracket -n __fish_is_first_token -f -a {} -d {}\n", command.name,
                       in_quotes(command.summary));
    const std::string start =
        fmt::format("complete -c llama-bracket -n '__llama_bracket_in {}'", command.name);
    for (const OptionEntry& option : command.options) {
      const std::string choices = join(option.choices, " ");
      if (option.flag.empty()) {
        if (!choices.empty())
          out += fmt::format("{} -n '__fish_is_nth_token 2' -a {}\n", start, in_quotes(choices));
        continue;
      }
      out += fmt::format(
          "{} -l {}{}{}{} -d {}\n", start, option.flag.substr(2),
          option.short_flag.empty() ? "" : " -s " + option.short_flag.substr(1),
          option.value.empty()  ? ""
          : option.takes_file() ? " -r"
                                : " -x",
          choices.empty()
              ? ""
              : " -a " + in_quotes(option.is_list() ? fmt::format("(__fish_append , {})", choices) : choices),
          in_quotes(brief_help(option)));
    }
    out += fmt::format(
        "{0} -l help -d 'Examples, and the usual options'\n{0} -l help-all -d 'Every option'\n", start);
  }
  return out;
}

}  // namespace

std::string completion_script(const std::string& shell, const CommandTable& commands) {
  if (shell == "bash") return bash_script(commands);
  if (shell == "zsh") return zsh_script(commands);
  if (shell == "fish") return fish_script(commands);
  throw InputError("there is no completion for '{}'; choose from bash, zsh, fish", shell);
}

}  // namespace bracket
