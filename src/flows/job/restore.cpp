#include "flows/job/restore.hpp"

#include <random>

#include "base/json.hpp"
#include "base/os/inspect.hpp"
#include "engine/connect.hpp"
#include "flows/job/start_state.hpp"
#include "harness/exchange.hpp"
#include "llama/command_line/secrets.hpp"
#include "llama/command_line/server_flags.hpp"
#include "llama/command_line/shown.hpp"
#include "llama/command_line/variables.hpp"

namespace bracket {
namespace {

// Finds again what was stored as *** of one side.
class SideRestorer {
 public:
  // `fresh` is the same side as its sources give it now, and is empty when they could not be read.
  SideRestorer(Side& side, const Side& fresh, const std::string& key)
      : m_side(side),
        m_fresh(fresh.command),
        m_variables(variables_of(fresh.command)),
        m_key(key.empty() && !contains(fresh.api_key, k_mask) ? fresh.api_key : key) {}

  // Gives the variables that it goes on without.
  Strings restore() {
    if (m_side.live && status_of(m_side.live->pid).started == m_side.live->started)
      m_variables.merge(environment_of(assignments_of(m_side.live->pid)));
    m_side.api_key = m_key;
    if (m_side.url) return {};
    Command& command = m_side.command;
    Strings lost;
    for (auto& [name, value] : command.env) {
      if (!contains(value, k_mask)) continue;
      // Most of a server's environment was its terminal's, and has gone with it.
      const bool is_dispensable = m_side.live && !is_one_of(name, {"LLAMA_API_KEY", "HF_TOKEN"});
      value = is_dispensable ? found_variable(name) : needed(name);
      if (value.empty()) lost.push_back(name);
    }
    for (const auto& name : lost) command.env.erase(name);
    for (const auto words : {&Command::wrapper, &Command::args, &Command::stop})
      restore_words(command.*words, m_fresh.*words);
    if (const auto keys = server_api_keys(command, current_environment()); !keys.empty())
      m_side.api_key = keys.front();
    return lost;
  }

 private:
  std::string found_variable(const std::string& name) const {
    const std::string value = variable(m_variables, name);
    return value.empty() || contains(value, k_mask) ? variable(current_environment(), name) : value;
  }

  // `name` is the flag or the variable that the value belonged to.
  std::string needed(std::string name) const {
    const bool is_api_key = is_one_of(name, {"--api-key", "--api_key", "LLAMA_API_KEY"});
    if (is_api_key && !m_key.empty()) return m_key;
    if (is_api_key && m_side.is_local())
      return fmt::format("resumed-{:x}{:x}", std::random_device()(), std::random_device()());
    if (is_api_key) throw InputError("the key of {} was not stored; give it with --api-key", m_side.label);
    if (name.starts_with('-')) name = "HF_TOKEN";
    std::string value = found_variable(name);
    if (value.empty())
      throw InputError("{} needs {}, which was not stored; set that variable, and run this again",
                       m_side.label, name);
    return value;
  }

  void restore_words(Strings& words, const Strings& fresh) const {
    for (std::size_t i = 0; i < words.size(); ++i) {
      std::string& word = words[i];
      if (word == k_mask && i > 0) {
        const std::string token = flag_value(fresh, {"--hf-token", "-hft"}).value_or(std::string(k_mask));
        word = contains(words[i - 1], "hf") && token != k_mask ? token : needed(words[i - 1]);
      } else if (contains(word, k_mask)) {
        const std::string* same =
            find_or_null(fresh, [&](const std::string& it) { return it != word && masked(it) == word; });
        word = same != nullptr ? *same : with_values(word);
      }
    }
  }

  // A word may hold several, as --export=A=***,B=*** does.
  std::string with_values(std::string word) const {
    const std::string hidden = fmt::format("={}", k_mask);
    for (auto equals = word.rfind(hidden); equals != std::string::npos && equals > 0;
         equals = word.rfind(hidden, equals - 1)) {
      const auto start = word.find_last_not_of(k_name_letters, equals - 1) + 1;
      const bool is_glued = start == 1 && word.starts_with("-e");
      const bool is_flag = word.starts_with("--") && word.find('=') == equals;
      const std::size_t from = is_flag ? 0 : is_glued ? 2 : start;
      word.replace(equals + 1, k_mask.size(), needed(word.substr(from, equals - from)));
    }
    return word;
  }

  Side& m_side;
  const Command& m_fresh;
  Environment m_variables;
  std::string m_key;
};

const Model* same_model(const Sources& sources, const Model& model) {
  const auto& models = sources.plan.models;
  const Model* found = find_or_null(models, [&](const Model& it) { return it.label == model.label; });
  return found == nullptr && models.size() == 1 ? models.data() : found;
}

// A search keeps two of a run's sides, and may have given them other labels.
Side same_side(const Sources& sources, const Model& model, const Side& side, bool is_baseline) {
  const Model* own = same_model(sources, model);
  if (own == nullptr) return {};
  const std::vector<Side>& sides = sources.plan.sides_for(*own);
  const Side* found = find_or_null(sides, [&](const Side& it) { return it.label == side.label; });
  return found != nullptr ? *found : is_baseline ? sides.front() : sides.back();
}

[[noreturn]] void refuse_masked(const char* flag, const std::string& stored) {
  throw InputError("the key in {0} was not stored; give {0} again, as in: {1}", flag, stored);
}

std::optional<std::string> changed_server(const Plan& plan, const ServerInfo& info) {
  const Model& model = plan.model(info.model);
  const Side& side = plan.side(info.side, model);
  if (!side.url || info.context == 0) return std::nullopt;
  try {
    Arm arm = make_arm(plan, side, served_model(side, model));
    find_route_to_model(arm);
    const Props props = Client{arm, Phase::connect, Excused::everything}.props(plan.limits.load_s);
    const bool is_same = props.version == info.build.version && props.model_path == info.model_path &&
                         std::ranges::all_of(props.settings, [&](const auto& it) {
                           return variable(info.settings, it.first) == it.second;
                         });
    return is_same ? std::nullopt : std::optional("the server at " + to_string(*side.url));
  } catch (const ApiError& error) {
    throw InputError("{} must be serving for the run to go on: {}", side.label, error.what());
  }
}

}  // namespace

void restore_start_state(const Manifest& manifest) {
  const StartState& state = manifest.start_state;
  if (state.directory.empty()) return;
  // Most paths are absolute. If one is not, and the folder is gone, its file shows as changed.
  std::error_code ignored;
  fs::current_path(state.directory, ignored);
  for (const auto& [name, value] : current_environment()) {
    // Another version may not have stored every driver's variables.
    const bool was_looked_for = manifest.version == BRACKET_VERSION || name.starts_with("LLAMA_") ||
                                name.starts_with("GGML_") || name.ends_with("_VISIBLE_DEVICES");
    if (bears_on_server(name) && was_looked_for) unsetenv(name.c_str());
  }
  for (const auto& [name, value] : state.variables) setenv(name.c_str(), value.c_str(), 1);
}

Strings restore_secrets(Plan& plan, const ResumeKeys& keys, const Sources& sources) {
  std::vector<Side> every_side;
  Strings warnings;
  const auto restore = [&](std::vector<Side>& sides, const Model& model) {
    for (auto& side : sides) {
      const bool is_baseline = &side == &sides.front();
      const std::string& own = is_baseline ? keys.old_side : keys.new_side;
      const Side fresh = same_side(sources, model, side, is_baseline);
      if (const Strings lost = SideRestorer(side, fresh, own.empty() ? keys.shared : own).restore();
          !lost.empty())
        add_once(warnings, fmt::format("your server no longer runs, so its copies go on without {}",
                                       shorten(join(lost, ", "), 200)));
      every_side.push_back(side);
    }
  };
  restore(plan.sides, plan.models[0]);
  for (auto& model : plan.models) restore(model.sides, model);
  note_secrets_of(every_side, current_environment());
  return warnings;
}

std::string restored_command(const char* flag, const std::string& stored, const std::string& fresh) {
  if (!contains(stored, k_mask)) return stored;
  if (fresh.empty() || contains(fresh, k_mask)) refuse_masked(flag, stored);
  return fresh;
}

void restore_job(JobOptions& job, const StartState& state, const Sources& sources) {
  if (job.lock.empty()) job.lock = state.lock;
  job.locks &= job.lock != k_lock_off;
  if (job.before.empty())
    job.before =
        state.has_masks ? restored_command("--before", state.before, sources.job.before) : state.before;
  if (job.after.empty())
    job.after = state.has_masks ? restored_command("--after", state.after, sources.job.after) : state.after;
}

void restore_extra_body(Manifest& manifest, const OptionValue& given, const Sources& sources) {
  for (auto& model : manifest.plan.models) {
    std::string& stored = model.checks.extra_body;
    if (!manifest.start_state.has_masks || !contains(stored, k_mask)) continue;
    const Model* fresh = same_model(sources, model);
    const Json fields = parse_json(given              ? given.text()
                                   : fresh != nullptr ? fresh->checks.extra_body
                                                      : "")
                            .value_or(Json());
    Json body = parse_json(stored).value_or(Json::object());
    for (const auto& item : body.items()) {
      if (!contains(to_text(item.value()), k_mask)) continue;
      if (!fields.contains(item.key()) || fields.at(item.key()) == item.value())
        refuse_masked("--extra-body", stored);
      item.value() = fields.at(item.key());
    }
    stored = to_text(body);
  }
}

void require_unchanged(const CheckList& checks, const Manifest& manifest, FileHashes& hashes) {
  auto change = what_changed(manifest, stamp_files(checks, manifest.plan, hashes), describe_host(), hashes);
  for (const auto& info : manifest.servers) {
    if (!change) change = changed_server(manifest.plan, info);
  }
  if (change) {
    throw InputError(
        "{} has changed since the run began, so its two halves would not measure the same thing; put it back "
        "as it was, or start a new run",
        *change);
  }
}

}  // namespace bracket
