#include "job/restore.hpp"

#include <random>

#include "check/exchange.hpp"
#include "command/secrets.hpp"
#include "job/start_state.hpp"
#include "run/connect.hpp"
#include "util/json.hpp"

namespace bracket {
namespace {

// `name` is the flag or the variable that the secret belonged to.
std::string secret_for(const Side& side, std::string name, const std::string& key) {
  const bool is_api_key = is_one_of(name, {"--api-key", "--api_key", "LLAMA_API_KEY"});
  if (is_api_key && !key.empty()) return key;
  if (is_api_key && side.is_local())
    return fmt::format("resumed-{:x}{:x}", std::random_device()(), std::random_device()());
  if (is_api_key) throw InputError("the key of {} was not stored; give it with --api-key", side.label);
  if (name.starts_with('-')) name = "HF_TOKEN";
  std::string value = variable(current_environment(), name);
  if (value.empty())
    throw InputError("{} needs {}, which was not stored; set that variable, and resume again", side.label,
                     name);
  return value;
}

void restore_words(Strings& words, const Side& side, const std::string& key) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    std::string& word = words[i];
    if (word == k_mask && i > 0) word = secret_for(side, words[i - 1], key);
    const auto equals = word.find("=" + std::string(k_mask));
    if (equals == std::string::npos || equals == 0) continue;
    const auto start = word.find_last_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_", equals - 1) + 1;
    word.replace(
        equals + 1, k_mask.size(),
        secret_for(side, start == equals ? word.substr(0, equals) : word.substr(start, equals - start), key));
  }
}

void restore_side(Side& side, const std::string& key) {
  side.api_key = key;
  if (side.url) return;
  Command& command = side.command;
  for (auto& [name, value] : command.env) {
    if (value == k_mask) value = secret_for(side, name, key);
  }
  for (auto* words : {&command.wrapper, &command.args, &command.stop}) restore_words(*words, side, key);
  if (const auto keys = server_api_keys(command, current_environment()); !keys.empty())
    side.api_key = keys.front();
}

[[noreturn]] void refuse_masked(const char* flag, const std::string& stored) {
  throw InputError("the key in {0} was not stored; resume with {0} again, as in: {1}", flag, stored);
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

void restore_start_state(const StartState& state) {
  if (state.directory.empty()) return;
  // Most paths are absolute. If one is not, and the folder is gone, its file shows as changed.
  std::error_code ignored;
  fs::current_path(state.directory, ignored);
  for (const auto& [name, value] : current_environment()) {
    if (bears_on_server(name)) unsetenv(name.c_str());
  }
  for (const auto& [name, value] : state.variables) setenv(name.c_str(), value.c_str(), 1);
}

void restore_secrets(Plan& plan, const ResumeKeys& keys) {
  std::vector<Side> every_side;
  const auto restore = [&](std::vector<Side>& sides) {
    for (auto& side : sides) {
      const std::string& own = &side == &sides.front() ? keys.old_side : keys.new_side;
      restore_side(side, own.empty() ? keys.shared : own);
      every_side.push_back(side);
    }
  };
  restore(plan.sides);
  for (auto& model : plan.models) restore(model.sides);
  note_secrets_of(every_side, current_environment());
}

void restore_job(JobOptions& job, const StartState& state) {
  if (job.lock.empty()) job.lock = state.lock;
  job.locks &= job.lock != k_lock_off;
  for (const auto& [flag, given, stored] :
       {std::tuple("--before", &job.before, state.before), std::tuple("--after", &job.after, state.after)}) {
    if (!given->empty()) continue;
    if (state.has_masks && contains(stored, k_mask)) refuse_masked(flag, stored);
    *given = stored;
  }
}

void restore_extra_body(Manifest& manifest, const OptionValue& given) {
  const Json fields = parse_json(given ? given.text() : "{}").value_or(Json());
  for (auto& model : manifest.plan.models) {
    std::string& stored = model.checks.extra_body;
    if (!manifest.start_state.has_masks || !contains(stored, k_mask)) continue;
    Json body = parse_json(stored).value_or(Json::object());
    for (const auto& item : body.items()) {
      if (!contains(to_text(item.value()), k_mask)) continue;
      if (!fields.contains(item.key())) refuse_masked("--extra-body", stored);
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
