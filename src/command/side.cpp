#include "command/side.hpp"

#include "command/read_command.hpp"
#include "command/secrets.hpp"
#include "command/server_flags.hpp"
#include "command/wrapped.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/lists.hpp"

namespace bracket {
namespace {

void add_variables(Environment& env, const SideOptions& options, const Environment& outer) {
  for (const auto& text : options.env) {
    const auto words = split_words(text, outer);
    if (std::ranges::all_of(words, is_assignment)) {
      for (const auto& word : words) assign(env, word);
    } else if (is_assignment(text)) {  // one value with spaces, whose quotes the user's shell took
      assign(env, text);
    } else {
      throw InputError("'{}' is not an assignment; write a variable like NAME=value", text);
    }
  }
}

// All that goes behind the command's own flags.
Layer upper_layers(const SideOptions& options, const Environment& outer) {
  Layer upper = options.above;
  Layer typed{options.shared_args};
  for (const auto& text : options.args) typed.add({split_words(text, outer)});
  refuse_undoing_sweep(options, typed.args, "the command line");
  if (!options.plan_model.empty()) refuse_undoing_sweep(options, {"-m", "--model"}, "the run's model");
  upper.add(typed);
  add_variables(upper.env, options, outer);
  return upper;
}

// A -- that undoes one side's flag would make a sweep compare equals.
void note_overridden(Side& side, const SideOptions& options) {
  Strings flags;
  for (const auto& word : options.shared_args) {
    if (looks_like_flag(word) && has(options.above.args, word)) add_once(flags, word);
  }
  if (!flags.empty())
    side.notes.push_back(fmt::format("its own {} is given again after --, which wins", join(flags, ", ")));
}

void add_layers(Command& command, const Layer& below, const Layer& upper, const Environment& outer) {
  // A search path that is set for this side is part of the experiment. A roster's is for the build that the
  // roster came with, so the side's own libraries still go ahead of it.
  if (upper.env.contains("LD_LIBRARY_PATH")) command.prefers_own_libraries = false;
  Layer all = below;
  all.add({command.args, command.env, command.wrapper});
  all.add(upper);
  command.args = all.args;
  command.env = all.env;
  command.wrapper = all.prefix;
  if (!command.wrapper.empty())
    command.wrapper[0] = resolve_program(command.wrapper[0], command.folder, outer);
}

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
  if (!replaced.empty())
    side.notes.push_back(
        fmt::format("replaced {} with a fresh loopback port per launch", join(replaced, " ")));
}

void take_model(Side& side, const SideOptions& options, const Environment& outer) {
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
  if (overridden) {
    side.notes.push_back(
        fmt::format("replaced its own -m {} with the model given to llama-bracket", own.back()));
  } else {
    side.own_model = fs::absolute(fs::path(side.command.folder) / own.back()).string();
  }
}

void note_inherited(Side& side, const Environment& outer) {
  Strings inherited;
  for (const auto& [name, value] : outer) {
    const bool replaced = side.command.env.contains(name) ||
                          is_one_of(name, {"LLAMA_ARG_HOST", "LLAMA_ARG_PORT", "LLAMA_ARG_MODEL"});
    if (!replaced &&
        (name.starts_with("LLAMA_ARG_") || name.starts_with("GGML_") || name.ends_with("_VISIBLE_DEVICES"))) {
      inherited.push_back(name + "=" + (is_secret_name(name) ? std::string(k_mask) : value));
    }
  }
  if (!inherited.empty())
    side.notes.push_back(fmt::format("inherits {} from the environment", join(inherited, " ")));
}

void use_running_server(Side& side, const SideOptions& options, const Layer& upper, const std::string& url) {
  if (upper.args.size() > options.shared_args.size() || !upper.env.empty() || !upper.prefix.empty() ||
      upper.mtp_depth || !options.stop.empty())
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

Side read_side(const SideOptions& options, Environment outer) {
  Side side{.label = options.default_label};
  outer.emplace("MODEL_FILE", k_model_placeholder);
  const std::string text(trim(options.text));
  const Layer upper = upper_layers(options, outer);
  if (looks_like_url(text) || (text.empty() && !options.url.empty())) {
    use_running_server(side, options, upper, text.empty() ? options.url : text);
    return side;
  }
  Command& command = side.command;
  command = read_command(text, options.folder, options.base, outer, side.notes);
  if (!options.url.empty() && command.wrapping == Wrapping::none) command.wrapping = Wrapping::other;
  command.stop = read_stop_command(options, command, outer);
  command.mtp_depth = upper.mtp_depth ? upper.mtp_depth : options.below.mtp_depth;
  note_overridden(side, options);
  if (side.is_local()) {
    add_layers(command, options.below, upper, outer);
    for (auto& word : command.args)
      word = replace_all(word, k_model_placeholder, base_name(options.plan_model));
    take_address(side, outer);
    take_model(side, options, outer);
    note_inherited(side, outer);
  } else {
    Layer added = options.below;
    added.add(upper);
    complete_wrapped(side, options, added);
  }
  refuse_typography(command.args);
  if (const auto keys = server_api_keys(command, outer); !keys.empty()) side.api_key = keys.front();
  return side;
}

}  // namespace

void Layer::add(const Layer& upper) {
  args.insert(args.end(), upper.args.begin(), upper.args.end());
  for (const auto& [name, value] : upper.env) env[name] = value;
  prefix.insert(prefix.end(), upper.prefix.begin(), upper.prefix.end());
  if (upper.mtp_depth) mtp_depth = upper.mtp_depth;
}

void refuse_undoing_sweep(const SideOptions& side, const Strings& later, std::string_view whose) {
  for (const auto& flag : side.swept) {
    const bool adds_up = is_one_of(flag, {"-ot", "--override-tensor", "--override-kv", "--lora"});
    if (has(later, flag) && !adds_up)
      throw InputError("the matrix varies {}, and {} would override it; remove one of them", flag, whose);
  }
}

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
  for (const auto& [name, value] : command.env) env[name] = value;
  for (const auto& word : command.wrapper) {
    if (is_assignment(word)) assign(env, word);
  }
  return env;
}

bool downloads_model(const Command& command, const Environment& outer) {
  const Environment env = server_environment(command, outer);
  return has_flag(command.args, {"-hf", "-hfr", "--hf-repo", "-mu", "--model-url", "-dr", "--docker-repo"}) ||
         env.contains("LLAMA_ARG_HF_REPO") || env.contains("LLAMA_ARG_MODEL_URL");
}

}  // namespace bracket
