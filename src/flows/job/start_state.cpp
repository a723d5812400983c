#include "flows/job/start_state.hpp"

#include <fmt/chrono.h>

#include <cmath>
#include <random>
#include <set>

#include "harness/prompt_settings.hpp"
#include "llama/command_line/ini_file.hpp"
#include "llama/command_line/shown.hpp"
#include "llama/command_line/side.hpp"
#include "llama/command_line/variables.hpp"
#include "llama/server/libraries.hpp"

namespace bracket {
namespace {

using Paths = std::set<std::string>;

constexpr std::size_t k_largest_hashed = 64U << 20U;
constexpr std::size_t k_sampled = 1U << 20U;

template <class Test>
void add_from_folder(Paths& paths, const fs::path& folder, Test is_wanted) {
  for (const auto& entry : list_folder(folder)) {
    if (is_wanted(entry) && is_file(entry)) paths.insert(entry);
  }
}

// With the other parts of a split model.
void add_file(Paths& paths, const fs::path& given) {
  if (given.empty() || !is_file(given)) return;
  const fs::path path = fs::absolute(given).lexically_normal();
  paths.insert(path);
  const std::string name = path.filename();
  const auto of = name.rfind("-of-");
  if (!name.ends_with(".gguf") || of == std::string::npos || of < 5) return;
  add_from_folder(paths, path.parent_path(), [&](const fs::path& it) {
    return it.filename().string().starts_with(name.substr(0, of - 5)) &&
           it.string().ends_with(name.substr(of));
  });
}

// Other flags may name a file that the server writes. A key is no part of the experiment.
bool is_input(const std::string& name, const fs::path& file) {
  if (contains(name, "log") || contains(name, "key") || contains(name, "cert")) return false;
  return name.empty() || name.ends_with("file") ||
         is_one_of(name, {"-jf", "-lcs", "--lookup-cache-static"}) ||
         is_one_of(file.extension().string(), {".gguf", ".jinja", ".gbnf", ".ini"});
}

void add_named_files(Paths& paths, const Command& command) {
  const auto add = [&](const std::string& name, const std::string& file) {
    if (is_input(name, file)) add_file(paths, fs::path(command.folder) / file);
  };
  std::string flag;
  for (const auto& word : command.args) {
    const auto equals = word.starts_with("--") ? word.find('=') : std::string::npos;
    if (word.starts_with('-')) flag = word.substr(0, equals);
    add(flag, word.substr(equals + 1));
  }
  for (const auto& [name, value] : command.env) {
    if (name.starts_with("LLAMA_ARG_")) add(lower(name), value);
  }
}

// Reading a model of 100 GB would take minutes, so a large file is known by its size, its time and its ends.
std::string content_of(const std::string& path, FileHashes& hashes) {
  const auto status = file_status(path);
  if (!status) return "";
  const std::size_t size = status->size;
  if (size <= k_largest_hashed) return hashes.of(path);
  return sha256(fmt::format("{} {}.{} {}{}", size, status->written.tv_sec, status->written.tv_nsec,
                            read_file(path, k_sampled).value_or(""),
                            read_file(path, k_sampled, size - k_sampled).value_or("")));
}

// A word may be a whole command line, with a key too short to be known by its text.
std::string shown_value(const std::string& option, const std::string& value) {
  if (option.ends_with("-api-key")) return std::string(k_mask);
  if (is_one_of(option, {"--before", "--after", "--build-command"})) return masked_shell(value);
  const Strings words = split(masked_output(value), ' ');
  const std::size_t label =
      is_in_capitals(words[0].substr(0, words[0].find('='))) || option.ends_with("-env") ? 0 : 1;
  Strings shown = masked(words);
  std::copy_n(words.begin(), label, shown.begin());  // as in `--old stable=build`
  return join(shown, " ");
}

// The address in a hook or a webhook is a secret with no mark, so those are left out.
Strings without_secrets(const Strings& typed) {
  Strings words;
  for (std::size_t i = 0; i < typed.size(); ++i) {
    const std::string name = typed[i].substr(0, typed[i].find('='));
    if (name == "--") {
      append(words, masked(Strings(typed.begin() + static_cast<std::ptrdiff_t>(i), typed.end())));
      break;
    }
    if (name == "--webhook" || name == "--hook")
      i += name == typed[i] ? 1 : 0;
    else if (name.starts_with("--") && name != typed[i])
      words.push_back(name + "=" + shown_value(name, typed[i].substr(name.size() + 1)));
    else
      words.push_back(shown_value(i == 0 ? "" : typed[i - 1], typed[i]));
  }
  return words;
}

// They are not stored, but a change in one makes it another plan.
std::string hidden_variables(const Plan& plan) {
  std::string text;
  for (const auto& model : plan.models) {
    for (const auto& side : plan.sides_for(model)) {
      for (const auto& [name, value] : variables_of(side.command)) {
        if (!is_secret_name(name)) text += fmt::format("{}={}\n", name, value);
      }
    }
  }
  return text;
}

std::optional<std::string> changed_file(const Manifest& manifest, const std::vector<FileStamp>& now) {
  const auto& before = manifest.start_state.files;
  for (const auto& file : now) {
    // With no stamps there are only the times: of the file, and of a link to it.
    const auto is_newer_by = [&](const std::optional<FileStatus>& status) {
      return status && timestamp(status->changed.tv_sec) > manifest.created;
    };
    const bool is_newer = is_newer_by(file_status(file.path)) || is_newer_by(link_status(file.path));
    if (matches_wildcards(manifest.start_state.unstamped, file.path) ? is_newer : !has(before, file))
      return file.path;
  }
  for (const auto& file : before) {
    if (!has(now, file)) return file.path;
  }
  return std::nullopt;
}

}  // namespace

std::vector<FileStamp> stamp_files(const CheckList& checks, const Plan& plan, FileHashes& hashes) {
  Paths code;
  Paths data;
  const Environment outer = current_environment();
  for (const auto& model : plan.models) {
    add_file(data, model.checks.settings.get<PromptSettings>().corpus);
    add_file(data, model.checks.chat_template_file);
    for (const Check* check : checks.in_run_order(&model.checks)) {
      for (const auto& file : check->files == nullptr ? Strings() : check->files(model.checks))
        add_file(data, file);
    }
    for (const auto& name : model.checks.scenarios) {
      add_file(data, expand_home(name));
      add_from_folder(data, absolute_path(name),
                      [](const fs::path& it) { return it.extension() == ".json"; });
    }
    for (const auto& side : plan.sides_for(model)) {
      if (!side.is_local()) continue;
      add_file(data, served_model(side, model));
      add_named_files(data, side.command);
      add_file(data, k_system_config);
      add_file(data, user_config(server_environment(side.command, outer)));
      if (!code.insert(side.command.program).second) continue;
      for (const auto& folder : own_library_folders(side.command.program))
        add_from_folder(code, folder, is_llama_library);
    }
  }
  std::vector<FileStamp> stamps;
  stamps.reserve(code.size() + data.size());
  for (const auto& path : code) stamps.push_back({path, hashes.of(path)});
  for (const auto& path : data) stamps.push_back({path, content_of(path, hashes)});
  return stamps;
}

Manifest make_manifest(const CheckList& checks, Plan plan, const JobOptions& job, FileHashes& hashes) {
  std::error_code error;
  const fs::path directory = fs::current_path(error);
  StartState state{.directory = error ? "/" : directory,
                   .before = job.before,
                   .after = job.after,
                   .lock = job.locks ? job.lock : k_lock_off};
  state.has_masks = masked_shell(job.before) != job.before || masked_shell(job.after) != job.after ||
                    std::ranges::any_of(plan.models, [](const Model& it) {
                      return masked(it.checks.extra_body) != it.checks.extra_body;
                    });
  state.typed = without_secrets(job.typed);
  if (job.prunes_named) state.prunable_as = (fs::path(job.out) / "").parent_path().filename();
  for (const auto& [name, value] : current_environment()) {
    if (bears_on_server(name)) state.variables[name] = value;
  }
  Manifest same_for_all{
      .version = BRACKET_VERSION, .plan = plan, .start_state = {.variables = state.variables}};
  if (!job.keeps_seed) same_for_all.plan.seed = 0;
  state.plan_key = sha256(checks.codec().encode_manifest(same_for_all) + hidden_variables(plan));
  state.files = stamp_files(checks, plan, hashes);
  return {.version = BRACKET_VERSION,
          .created = timestamp(),
          .salt = std::random_device()(),
          .plan = std::move(plan),
          .host = describe_host(),
          .start_state = std::move(state)};
}

std::optional<std::string> what_changed(const Manifest& manifest, const std::vector<FileStamp>& files_now,
                                        const Host& host_now, FileHashes& hashes) {
  if (const auto path = changed_file(manifest, files_now)) return "'" + *path + "'";
  // These are the files that really ran, also behind a script or from another folder.
  for (const auto& info : manifest.servers) {
    for (const auto& file : info.build.files) {
      if (hashes.of(file.path) != file.sha256) return "'" + file.path + "'";
    }
  }
  if (hardware_name(manifest.host) != hardware_name(host_now)) return "the hardware";
  return std::nullopt;
}

std::string timestamp(std::time_t when) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(when));
}

}  // namespace bracket
