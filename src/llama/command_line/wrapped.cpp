#include "llama/command_line/wrapped.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/lists.hpp"
#include "llama/command_line/read_command.hpp"
#include "llama/command_line/server_flags.hpp"

namespace bracket {
namespace {

bool mentions(const Strings& words, std::string_view part) {
  return std::ranges::any_of(words, [&](const auto& word) { return contains(word, part); });
}

// The caller's shell leaves $PORT alone inside single quotes, and the far shell has never heard of it.
void spell_port_with_braces(Strings& words) {
  for (auto& word : words) word = replace_all(word, "$PORT", k_port_placeholder);
}

struct SshLine {
  std::string host;
  bool forwards = false;  // -L
  int terminals = 0;      // -t
  bool detaches = false;  // -f
  std::size_t remote_start = 0;
};

SshLine read_ssh_line(const Strings& args) {
  SshLine line;
  std::size_t& i = line.remote_start;
  for (; i < args.size() && (line.host.empty() || args[i].starts_with('-')); ++i) {
    const std::string& word = args[i];
    if (!word.starts_with('-')) {
      line.host = word.substr(word.find('@') + 1);
      continue;
    }
    const auto valued = word.find_first_of("BbcDEeFIiJLlmOoPpQRSWw");
    const std::string switches = word.substr(0, valued);
    line.terminals += static_cast<int>(std::ranges::count(switches, 't'));
    line.detaches |= contains(switches, "f");
    line.forwards |= valued != std::string::npos && word[valued] == 'L';
    if (valued == word.size() - 1) ++i;
  }
  return line;
}

// A shell's blanks, with the quotes kept, so that the pieces mean the same when ssh joins them again.
Strings split_keeping_quotes(std::string_view text) {
  Strings words(1);
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (quote == 0 && (letter == ' ' || letter == '\t')) {
      words.emplace_back();
      continue;
    }
    words.back() += letter;
    if (letter == '\\' && quote != '\'' && i + 1 < text.size()) {
      words.back() += text[++i];
    } else if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    }
  }
  std::erase(words, "");
  return words;
}

// Gives the host to call.
std::string complete_ssh(Command& command) {
  const SshLine line = read_ssh_line(command.args);
  if (line.remote_start >= command.args.size())
    throw InputError("ssh is given no command; add the server's, like: ssh HOST llama-server --port ${PORT}");
  const auto start = command.args.begin() + static_cast<std::ptrdiff_t>(line.remote_start);
  const Strings remote = split_keeping_quotes(trim(join({start, command.args.end()}, " ")));
  command.args.erase(start, command.args.end());
  command.args.insert(command.args.end(), remote.begin(), remote.end());
  if (line.detaches || has(remote, "&") || has(remote, "nohup"))
    throw InputError("ssh must stay for as long as the server runs; remove -f, nohup or &");
  if (command.stop.empty() && line.terminals < 2)
    throw InputError(
        "ending ssh would leave the server running; add -tt to ssh, or give a stop command like: ssh HOST "
        "\"pkill -f '[l]lama-server.*--port ${PORT}'\"");
  if (line.forwards) return "127.0.0.1";
  return contains(line.host, ":") ? "[" + line.host + "]" : line.host;
}

void check_container(const Command& command) {
  const bool detaches =
      has_flag(command.args, {"-d", "--detach", "--detach=true", "-dit", "-itd", "-dt", "-di"});
  if (detaches) throw InputError("the container must stay in the foreground; remove -d");
  if (has_flag(command.args, {"-it", "-ti"})) throw InputError("the container gets no terminal; remove -it");
}

// Variables and prefixes would land on the wrapper, and the experiment would quietly not happen.
void refuse_what_stays_outside(const Command& command, const Layer& added) {
  if (!added.prefix.empty())
    throw InputError("a prefix would apply to the wrapper, not the server; write it into the command");
  const bool passes_variables_on =
      !is_one_of(base_name(command.program), {"ssh", "docker", "podman", "sudo", "doas"});
  for (const auto& [name, value] : added.env) {
    if (!passes_variables_on && !has(command.args, name))
      throw InputError(
          "{0} would not reach the server; write it into the command, or pass it on with docker's -e {0}",
          name);
  }
}

void add_flags(Side& side, const SideOptions& options, const Layer& below, UpperLayers upper) {
  Command& command = side.command;
  const auto handed_over = [&](const Layer& layer) {
    return Layer{.args = mapped(layer.args,
                                [&](const std::string& it) {
                                  return it == k_port_placeholder ? it : for_wrapper(command, it);
                                }),
                 .notes = layer.notes};
  };
  const auto start = command.args.begin() + static_cast<std::ptrdiff_t>(server_flags_start(command));
  Layer all{{start, command.args.end()}};
  command.args.erase(start, command.args.end());
  all.add(handed_over(below));
  upper.shared = handed_over(upper.shared);
  upper.own = handed_over(upper.own);
  all = upper.over(std::move(all), options.has_roster);
  append(command.args, all.args);
  append(side.notes, all.notes);
}

void choose_model(Side& side, const SideOptions& options) {
  Command& command = side.command;
  const std::string& path = options.model.empty() ? options.plan_model : options.model;
  side.own_model = options.model;
  if (mentions(command.args, k_model_placeholder)) {
    if (path.empty()) throw InputError("${MODEL_FILE} stands for the model's file name; add -m FILE");
    for (auto& word : command.args)
      word = replace_all(word, k_model_placeholder, for_wrapper(command, base_name(path)));
  } else if (names_own_model(command) && !path.empty()) {
    if (options.has_roster || !options.model.empty())
      throw InputError(
          "its command names one model for good; take that out, or write ${MODEL_FILE} for the file's name");
    const std::string own = flag_value(delivered_words(command), {"-m", "--model"}).value_or("a download");
    if (base_name(own) != base_name(path)) {
      throw InputError(
          "its command serves {}, and the run's model is {}; make them agree, or give the other side its "
          "model with --old-model or --new-model",
          own, path);
    }
  }
}

}  // namespace

Wrapping wrapping_of(const Strings& words) {
  const std::string first = base_name(words[0]);
  if (first == "ssh") return Wrapping::ssh;
  return is_one_of(first, {"docker", "podman", "srun", "sudo", "doas"}) ? Wrapping::other : Wrapping::none;
}

Strings read_stop_command(const SideOptions& options, const Command& command, const Environment& outer) {
  if (trim(options.stop).empty()) return {};
  try {
    Strings words = split_words(options.stop, outer);
    if (words.empty()) return {};
    words[0] = resolve_program(words[0], command.folder.empty() ? options.base : command.folder, outer);
    spell_port_with_braces(words);
    return words;
  } catch (const InputError& error) {
    throw InputError("its stop command: {}", error.what());
  }
}

void complete_wrapped(Side& side, const SideOptions& options, const Layer& below, const UpperLayers& upper) {
  Layer added = below;
  added.add(upper.all());
  Command& command = side.command;
  const std::string program = base_name(command.program);
  spell_port_with_braces(command.args);
  const std::string host = command.wrapping == Wrapping::ssh ? complete_ssh(command) : "127.0.0.1";
  if (is_one_of(program, {"docker", "podman"}) || has(command.args, "docker") || has(command.args, "podman"))
    check_container(command);
  if (is_one_of(program, {"sudo", "doas"}) && command.stop.empty())
    throw InputError("a server started through {} ignores our signals; give a stop command", program);
  refuse_what_stays_outside(command, added);
  for (const auto& [name, value] : added.env) command.env[name] = value;
  add_flags(side, options, below, upper);
  choose_model(side, options);

  const bool takes_port =
      mentions(command.args, k_port_placeholder) || std::ranges::any_of(command.env, [](const auto& entry) {
        return contains(entry.second, k_port_placeholder);
      });
  command.address = replace_all(options.url, "$PORT", k_port_placeholder);
  command.calls_ssh_host =
      command.wrapping == Wrapping::ssh && command.address.empty() && !read_ssh_line(command.args).forwards;
  if (command.address.empty()) command.address = fmt::format("http://{}:{}", host, k_port_placeholder);
  if (!takes_port && contains(command.address, k_port_placeholder))
    throw InputError(
        "nothing says where the server will answer; write ${PORT} for the port in its command, or give its "
        "url (--old-url, --new-url, --server-url)");
  if (!looks_like_url(command.address))
    throw InputError("its url '{}' lacks http://; write it like http://host:${{PORT}}", options.url);
  parse_url(replace_all(command.address, k_port_placeholder, "1"));
}

std::size_t server_flags_start(const Command& command) {
  const Strings& args = command.args;
  Strings words = args;
  words.insert(words.begin(), command.program);
  const auto container = read_container_run(words);
  auto server = std::ranges::find_if(args.rbegin(), args.rend(), [](const std::string& it) {
                  return is_one_of(base_name(it), {"llama-server", "serve"});
                }).base();
  if (container)
    server = args.end() - std::ssize(container->command) + (container->sets_entry_point ? 1 : 0);
  else if (server == args.begin() && !is_one_of(base_name(command.program), {"llama-server", "llama"}))
    return args.size();
  return static_cast<std::size_t>(server - args.begin());
}

bool passes_flags_at_once(const Command& command) {
  Strings words = command.args;
  words.insert(words.begin(), command.program);
  const bool names_server = std::ranges::any_of(words, [](const std::string& it) {
    return is_one_of(base_name(it), {"llama-server", "llama"});
  });
  const auto container = read_container_run(words);
  return base_name(command.program) != "srun" &&
         (names_server || (container && !container->sets_entry_point));
}

Strings ssh_destination(const Command& command) {
  return {command.args.begin(),
          command.args.begin() + static_cast<std::ptrdiff_t>(read_ssh_line(command.args).remote_start)};
}

bool names_own_model(const Command& command) {
  const Strings words = delivered_words(command);
  // docker has an -m of its own, for memory.
  const auto files = flag_values(words, {"-m", "--model"});
  return mentions(files, ".gguf") || mentions(files, "/") || mentions(words, "LLAMA_ARG_MODEL=") ||
         downloads_model({.args = words}, {});
}

std::string for_wrapper(const Command& command, const std::string& word) {
  return command.wrapping == Wrapping::ssh ? (printable(word) == word ? shell_quote : plain_shell_quote)(word)
                                           : word;
}

Strings delivered_words(const Command& command) {
  Strings words = command.args;
  for (auto& word : words) {
    const bool is_quoted =
        word.size() > 1 && word.front() == word.back() && contains("\"'", word.substr(0, 1));
    if (command.wrapping == Wrapping::ssh && is_quoted) word = word.substr(1, word.size() - 2);
  }
  return words;
}

}  // namespace bracket
