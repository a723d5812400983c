#include "llama/command_line/side.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/lists.hpp"
#include "base/units.hpp"
#include "llama/command_line/output_files.hpp"
#include "llama/command_line/read_command.hpp"
#include "llama/command_line/secrets.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/shown.hpp"
#include "llama/command_line/side_layers.hpp"
#include "llama/command_line/variables.hpp"
#include "llama/command_line/wrapped.hpp"

namespace bracket {
namespace {

constexpr const char* k_long_sleep_s = "86400";

// Removes a setting that each launch makes itself, and gives the values that it had.
Strings take_setting(Command& command, Spellings flag, const std::string& name, const Environment& outer) {
  Strings values = remove_flag(command.args, flag);
  if (const auto value = variable(server_environment(command, outer), name); !value.empty())
    values.insert(values.begin(), value);
  command.env.erase(name);
  std::erase_if(command.wrapper, [&](const auto& word) { return word.starts_with(name + "="); });
  return values;
}

void take_address(Side& side, const Environment& outer) {
  Strings replaced;
  for (const auto& host : take_setting(side.command, {"--host"}, "LLAMA_ARG_HOST", outer))
    replaced.push_back("--host " + host);
  for (const auto& port : take_setting(side.command, {"--port"}, "LLAMA_ARG_PORT", outer)) {
    if (port != k_port_placeholder) replaced.push_back("--port " + port);
  }
  if (!replaced.empty() && !side.live)
    side.notes.push_back(
        fmt::format("replaced {} with a fresh loopback port per launch", join(replaced, " ")));
}

void take_model(Side& side, const SideOptions& options, const Environment& outer, bool is_in_container) {
  const auto own = take_setting(side.command, {"-m", "--model"}, "LLAMA_ARG_MODEL", outer);
  const bool overridden = !options.plan_model.empty() || !options.model.empty();
  if (!options.model.empty())
    side.own_model =
        fs::absolute(fs::path(options.base) / expand_home(options.model)).lexically_normal().string();
  if (overridden && downloads_model(side.command, outer))
    throw InputError(
        "its flags download a model (-hf or the like), and a model file was given too; keep only one of "
        "them");
  if (own.empty()) return;
  const std::string path = fs::absolute(fs::path(side.command.folder) / own.back());
  if (overridden) {
    side.notes.push_back(
        fmt::format("replaced its own -m {} with the model given to llama-bracket", own.back()));
  } else {
    side.own_model = is_in_container && !is_file(path) ? own.back() : path;
  }
}

void note_inherited(Side& side, const Environment& outer) {
  Strings inherited;
  for (const auto& [name, value] : outer) {
    const bool replaced = side.command.env.contains(name) || has(side.command.unset, name) ||
                          is_one_of(name, {"LLAMA_ARG_HOST", "LLAMA_ARG_PORT", "LLAMA_ARG_MODEL"});
    if (!replaced &&
        (name.starts_with("LLAMA_ARG_") || name.starts_with("GGML_") || name.ends_with("_VISIBLE_DEVICES"))) {
      inherited.push_back(name + "=" + (bears_on_server(name) ? value : std::string(k_mask)));
    }
  }
  if (!inherited.empty())
    side.notes.push_back(fmt::format("inherits {} from the environment", join(inherited, " ")));
}

void use_running_server(Side& side, const SideOptions& options, const Layer& upper, const std::string& url) {
  if (upper.args.size() > options.shared_args.size() || !upper.env.empty() || !upper.prefix.empty() ||
      upper.mtp_depth || !options.stop.empty() || !options.remove.empty())
    throw InputError(
        "a running server cannot take flags, variables, a prefix, a stop command or an MTP depth of its own; "
        "remove them, or give a command line");
  side.url = parse_url(url);
  side.own_model = options.model;
  if (!options.shared_args.empty() || !options.below.args.empty())
    side.notes.emplace_back("is already running, so the flags for every side do not reach it");
}

// In `no_proxy=localhost llama-server`, what follows the = starts nothing, and a command comes after it.
bool is_variables_value(const std::string& rest) {
  const auto blank = rest.find_first_of(" \t\n");
  if (blank == std::string::npos || trim(rest.substr(blank)).starts_with('-') || is_file(expand_home(rest)) ||
      is_folder(expand_home(rest)))
    return false;
  const std::string value = rest.substr(0, blank);
  return !value.empty() && value.find_first_of("=$") == std::string::npos &&
         !is_one_of(value, {"cd", "export", "time", "exec"}) && !is_program(expand_home(value)) &&
         !find_on_path(value, variable(current_environment(), "PATH"));
}

// A load in the middle of an arm would be timed as a request.
void put_off_sleep(Side& side) {
  const auto flag = std::ranges::find(side.command.args, "--sleep-idle-seconds");
  if (side.command.args.end() - flag < 2 || to_number(flag[1]).value_or(0) <= 0 || flag[1] == k_long_sleep_s)
    return;
  side.notes.push_back(
      fmt::format("raised --sleep-idle-seconds {} to a day, so that no request waits for a load", flag[1]));
  flag[1] = k_long_sleep_s;
}

ScriptUse script_use(const SideOptions& options, const UpperLayers& upper) {
  if (!options.url.empty()) return ScriptUse::wrapped;
  return options.leaves_router || !upper.remove.empty() ? ScriptUse::read : ScriptUse::launch;
}

// The command that the side is to be like goes into `below`.
ServerSetup setup_of(const SideOptions& options, Layer& below, const UpperLayers& upper,
                     const Environment& outer) {
  const SetupSource source{std::string(trim(options.text)), options.folder, options.base};
  ServerSetup like{.container = options.container};
  if (options.like) {
    like = read_setup(*options.like, ScriptUse::read, outer);
    if (like.command.wrapping != Wrapping::none)
      throw InputError(
          "old runs through {}, so its binary cannot be exchanged; give new a command line of its own",
          base_name(like.command.program));
    take_leading_words(like.command.args);
    below.add({like.command.args, like.command.env, like.command.wrapper});
  }
  const bool is_image = like.container && !like.container->image.empty() && looks_like_image(source, outer);
  if (is_image) like.container->image = source.text;
  ServerSetup setup = is_image || (like.container && source.text.empty())
                          ? ServerSetup{.container = like.container}
                          : read_setup(source, script_use(options, upper), outer);
  if (!options.like) return setup;
  if (setup.command.folder.empty()) setup.command.folder = like.command.folder;
  append(setup.command.unset, like.command.unset);
  append(setup.notes, like.live ? Strings() : like.notes);
  if (like.live && !setup.live) setup.live.emplace(*like.live).is_its_build = false;
  setup.notes.emplace_back(is_image ? "runs old's command line with its own image"
                                    : "runs old's command line with its own binary");
  return setup;
}

void complete_own(Side& side, const SideOptions& options, const Environment& outer, bool is_in_container) {
  for (auto& word : side.command.args)
    word = replace_all(word, k_model_placeholder, base_name(options.plan_model));
  drop_log_files(side, outer);
  take_address(side, outer);
  take_model(side, options, outer, is_in_container);
  put_off_sleep(side);
}

Side read_side(const SideOptions& options, Environment outer) {
  Side side{.label = options.default_label};
  outer.emplace("MODEL_FILE", k_model_placeholder);
  const std::string text(trim(options.text));
  const UpperLayers upper = upper_layers(options, outer);
  if (looks_like_url(text) || (text.empty() && !options.url.empty())) {
    use_running_server(side, options, upper.all(), text.empty() ? options.url : text);
    return side;
  }
  Layer below = options.below;
  const ServerSetup setup = setup_of(options, below, upper, outer);
  Command& command = side.command = setup.command;
  side.notes = setup.notes;
  side.live = setup.live;
  const bool has_own_address = !options.url.empty() && !setup.is_from_file;
  if (has_own_address && command.wrapping == Wrapping::none) command.wrapping = Wrapping::other;
  if (!setup.is_from_file || (options.url.empty() && !setup.container))
    command.stop = read_stop_command(options, command, outer);
  command.mtp_depth = upper.shared.mtp_depth ? upper.shared.mtp_depth : below.mtp_depth;
  command.tries_drafters = upper.shared.tries_drafters;
  if (setup.container) {
    add_layers(side, options, below, upper, outer);
    complete_own(side, options, {}, !setup.container->image.empty());
    command = in_container(*setup.container, command,
                           side.own_model.empty() ? options.plan_model : side.own_model, outer);
  } else if (side.is_local()) {
    add_layers(side, options, below, upper, outer);
    complete_own(side, options, outer, false);
    note_inherited(side, outer);
  } else {
    complete_wrapped(side, options, below, upper);
    drop_log_files(side, outer);
  }
  if (const Strings names = unlisted_variables(command.env); !names.empty())
    side.notes.push_back(fmt::format("also gets {}, whose values are not shown: {}",
                                     counted(std::ssize(names), "variable"),
                                     shorten(join(names, ", "), 200)));
  refuse_typography(command.args);
  if (const auto keys = server_api_keys(command, outer); !keys.empty()) side.api_key = keys.front();
  return side;
}

}  // namespace

std::string default_label(std::size_t index) {
  return index == 0 ? "old" : index == 1 ? "new" : fmt::format("new{}", index);
}

std::string take_label(std::string& text) {
  text = std::string(trim(text));
  const auto end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.+-");
  if (end == 0 || end == std::string::npos || text[end] != '=' || text[0] == '-' || text[0] == '.' ||
      is_file(text) || is_folder(text))
    return "";
  std::string label = text.substr(0, end);
  const std::string rest = text.substr(end + 1);
  const bool sets_proxy = is_one_of(label, {"no_proxy", "http_proxy", "https_proxy", "all_proxy"});
  if (sets_proxy ? contains(rest, " ") && !trim(rest.substr(rest.find(' '))).starts_with('-')
                 : is_variables_value(rest))
    return "";
  if (label.size() > 64)
    throw InputError("the label '{}' is over 64 characters; shorten it", shorten(label, 20));
  text.erase(0, end + 1);
  return label;
}

Side make_side(const SideOptions& options, const Environment& outer) {
  try {
    return read_side(options, outer);
  } catch (const InputError& error) {
    throw InputError("{}: {}", options.flag, error.what());
  }
}

Environment server_environment(const Command& command, const Environment& outer) {
  Environment env = outer;
  for (const auto& name : command.unset) env.erase(name);
  for (const auto& [name, value] : command.env) env[name] = value;
  for (const auto& word : command.wrapper) {
    if (is_assignment(word)) assign(env, word);
  }
  return env;
}

bool chooses_model(const Command& command, const Environment& outer) {
  return has_flag(command.args, {"-m", "--model"}) ||
         server_environment(command, outer).contains("LLAMA_ARG_MODEL") || downloads_model(command, outer);
}

bool downloads_model(const Command& command, const Environment& outer) {
  const Environment env = server_environment(command, outer);
  const auto is_ready_made = [](const std::string& it) {  // as --gpt-oss-20b-default
    return it.starts_with("--") && it != "--spec-default" &&
           (it.ends_with("-default") || it.starts_with("--fim-"));
  };
  return std::ranges::any_of(command.args, is_ready_made) ||
         has_flag(command.args, {"-hf", "-hfr", "--hf-repo", "-mu", "--model-url", "-dr", "--docker-repo"}) ||
         env.contains("LLAMA_ARG_HF_REPO") || env.contains("LLAMA_ARG_MODEL_URL");
}

}  // namespace bracket
