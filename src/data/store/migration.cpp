#include "data/store/migration.hpp"

#include <array>
#include <regex>
#include <span>

#include "base/masking.hpp"
#include "base/units.hpp"
#include "data/store/shared_fields.hpp"
#include "llama/command_line/secrets.hpp"
#include "llama/command_line/shown.hpp"
#include "llama/server/log.hpp"

namespace bracket {
namespace {

// Up to 0.3, only a sentence told why a server had gone down. These are the words of those versions.
Cause cause_in(const std::string& detail) {
  static const std::regex k_exit(
      R"((?:ran out of ([^,]+), and )?(?:exited with code (\d{1,3})|was killed by signal (\d{1,3}) \(SIG[^)]*\))(: )?)");
  Cause cause{.port_was_taken = lacks_port(detail) || contains(detail, "already answers at"),
              .stopped_answering = detail.starts_with("stopped answering")};
  std::smatch found;
  if (!std::regex_search(detail, found, k_exit, std::regex_constants::match_continuous)) {
    cause.lacked_memory = lacking_memory(detail, detail);
    return cause;
  }
  cause.lacked_memory = found[1];
  cause.exit = found[2].matched ? Exit{.code = std::stoi(found[2])} : Exit{.signal = std::stoi(found[3])};
  if (found[4].matched) cause.log_line = found.suffix();
  return cause;
}

int status_in(const std::string& received) {
  return received.starts_with("HTTP ") ? static_cast<int>(to_number(received.substr(5, 3)).value_or(0)) : 0;
}

Json problem_with(Outcome outcome, const std::string& text) {
  return {{"outcome", name_of(text.empty() ? Outcome::pass : outcome)}, {"received", text}};
}

Json problem_of_observation(const Json& record) {
  const std::string text = string_at(record, "problem");
  const Outcome outcome = string_at(record, "showing") == "not_testable"    ? Outcome::not_testable
                          : contains(text, "does not reach the model")      ? Outcome::part_dropped
                          : text.starts_with("the code at the")             ? Outcome::lost_code
                          : text.starts_with("the reply has hardly a word") ? Outcome::wordless
                                                                            : Outcome::differs;
  return problem_with(outcome, text);
}

Json problem_of_trial(const Json& record) {
  const Json& judgement = member(record, "judgement");
  return string_at(judgement, "outcome") == "not_testable"
             ? problem_with(Outcome::not_testable, string_at(judgement, "place"))
             : judgement;
}

// Up to 0.3, the checks had twelve kinds of record for a try. The names of their fields are those of today's
// values, and what a struct does not have is passed over.
void migrate_try(Json& record, const std::string& type) {
  const auto text = [&](const char* key) { return string_at(record, key); };
  const auto become_try = [&](const std::string& check, const std::string& name, Json problem, Json values) {
    record.update({{"type", "try"}, {"check", check}, {"name", name}});
    record["problem"] = std::move(problem);
    record["values"] = std::move(values);
  };
  const auto failing_by = [&](const char* key) { return problem_with(Outcome::differs, text(key)); };
  if (type == "retry") {
    record["is_retry"] = true;
    become_try(text("check"), text("name"), problem_of_trial(record), nullptr);
  } else if (type == "trial") {
    const Json& judgement = member(record, "judgement");
    become_try(text("check"), text("name"), problem_of_trial(record),
               {{"key_order", string_at(judgement, "key_order")},
                {"is_forbidden", string_at(judgement, "place") == "the grammar"}});
  } else if (type == "observation") {
    become_try(text("check"), text("name"), problem_of_observation(record),
               text("check") == "router" ? Json() : record);
  } else if (type == "cache_turn") {
    become_try("cache", member(record, "follows_another") == true ? "after-another-request" : "next-turn",
               failing_by("problem"), record);
  } else if (type == "hang_up") {
    become_try("cancel", text("name"),
               text("untested").empty() ? failing_by("next_flaw")
                                        : problem_with(Outcome::not_testable, text("untested")),
               record);
  } else if (type == "embedded") {
    become_try("embeddings", text("name"), failing_by("error"), record);
  } else if (type == "shown_definitions") {
    become_try("parser", "tool-definitions", nullptr, record);
  } else if (type == "session_pass") {
    become_try("session", text("session") + "/errors", nullptr, record);
  } else if (type == "growth") {
    become_try("memory", "growth", nullptr, record);
  } else if (type == "router_facts") {
    become_try("router", "list", nullptr, record);
  } else if (type == "passage_scores") {
    become_try("quality", "perplexity", nullptr, record);
  } else if (type == "scoring_problem") {
    const bool is_fault = member(record, "is_fault") == true;
    become_try("quality", "perplexity",
               problem_with(is_fault ? Outcome::differs : Outcome::not_testable, text("reason")),
               {{"passage", {{"number", count_at(record, "passage").value_or(0)}}}});
  }
}

// A setting of 0.3, and the option that it came from.
struct OldSetting {
  const char* option;
  const char* pointer;
  const char* unless = "null";  // its default, as JSON; or the pointer to a flag that says it was given
  const char* form = "{}";
};

constexpr auto k_old_settings = std::to_array<OldSetting>({
    {"n-prompt", "/speed/prompt_tokens", "/speed/sizes_given"},
    {"n-depth", "/speed/depths", "[0]"},
    {"repetitions", "/speed/repetitions", "/speed/repetitions_given"},
    {"corpus", "/speed/corpus", R"("")"},
    {"n-gen", "/spec/reply_tokens", "/spec/reply_given"},
    {"spec-context", "/spec/contexts", "/spec/contexts_given"},
    {"tool-tries", "/tool_tries", "1"},
    {"chat-template-file", "/chat_template_file", R"("")"},
    {"deep-recall", "/deep_recall", "false"},
    {"quality-tokens", "/quality/tokens"},
    {"max-perplexity-rise", "/quality/most_rise_pct", "5"},
    {"memory-growth", "/memory/growth_prompts", "0"},
    {"max-ram", "/memory/most_ram_mib", "null", "{}M"},
    {"max-vram", "/memory/most_vram_mib", "null", "{}M"},
    {"max-growth", "/memory/most_growth_mib", "null", "{}M"},
    {"max-ready", "/memory/most_ready_s"},
    {"session", "/session/sessions", "[]"},
    {"quote-session", "/session/quotes", "false"},
});

constexpr auto k_old_load_settings = std::to_array<OldSetting>({
    {"n-prompt", "/load/prompts", "/load/prompts_given"},
    {"n-gen", "/load/generated", R"({"least": 0, "most": 0})"},
    {"concurrency", "/load/concurrency", "[]"},
    {"rate", "/load/rates", "[]"},
    {"replay", "/load/replay", R"("")"},
    {"arrivals", "/load/arrivals", R"("constant")"},
    {"shared-prefix", "/load/shared_prefix", "0"},
    {"requests", "/load/requests"},
    {"duration", "/load/duration_s"},
    {"warmup", "/load/warm_up_s"},
    {"drain", "/load/drain_s"},
    {"goodput", "/load/goodput/ttft_ms", "null", "ttft={}ms"},
    {"goodput", "/load/goodput/tpot_ms", "null", "tpot={}ms"},
    {"goodput", "/load/goodput/stall_ms", "null", "stall={}ms"},
    {"goodput", "/load/goodput/latency_ms", "null", "latency={}ms"},
});

std::string as_typed(const Json& value) {
  if (value.is_string()) return value;
  if (value.contains("file")) return string_at(value, "file");
  if (!value.contains("least")) return to_text(value);
  return to_text(value["least"]) + (value["most"] > value["least"] ? "-" + to_text(value["most"]) : "");
}

// They replace any options of the same names: `load` may have -p 256-1k where `speed` has stored one size.
void add_options(std::vector<GivenOption>& options, const Json& plan, std::span<const OldSetting> settings) {
  const auto at = [&](const char* pointer) { return plan.value(Json::json_pointer(pointer), Json()); };
  std::vector<GivenOption> found;
  for (const OldSetting& it : settings) {
    const Json value = at(it.pointer);
    if (value.is_null() || (it.unless[0] == '/' ? at(it.unless) != true : value == Json::parse(it.unless)))
      continue;
    const auto is_its = [&](const GivenOption& option) { return option.key == it.option; };
    std::erase_if(options, is_its);
    for (const Json& item : value.is_array() ? value : Json::array({value}))
      find_or_add(found, {it.option}, is_its).values.push_back(replace_all(it.form, "{}", as_typed(item)));
  }
  append(options, found);
}

}  // namespace

std::vector<GivenOption> options_behind(const Json& check_plan) {
  std::vector<GivenOption> options;
  add_options(options, check_plan, k_old_settings);
  if (has(member(check_plan, "list"), "load")) add_options(options, check_plan, k_old_load_settings);
  return options;
}

// Version 0.1 stamped no file, and 0.2 not llama.cpp's config.ini.
void migrate_manifest(Manifest& manifest) {
  StartState& state = manifest.start_state;
  state.unstamped = state.directory.empty() ? "*" : state.typed.empty() ? "*/llama.cpp/config.ini" : "";
}

void migrate_record(Json& record) {
  const std::string type = string_at(record, "type");
  if (is_one_of(type, {"launch_end", "crash"}) && !record.contains("cause"))
    record["cause"] = encode(cause_in(string_at(record, "detail")));
  migrate_try(record, type);
  if (type == "run_end" && !record.contains("was_interrupted"))
    record["was_interrupted"] = string_at(record, "cut_short_by") == "it was interrupted";
  if (string_at(record, "type") == "try" && !record.contains("error_status"))
    record["error_status"] = status_in(string_at(member(record, "problem"), "received"));
}

// Up to 0.3, a workload did not name its check.
std::string check_of_workload(const Json& workload) {
  if (workload.contains("check")) return string_at(workload, "check");
  if (workload.contains("session_name")) return "session";
  if (workload.contains("texts")) return "embeddings";
  if (!member(workload, "load").is_null()) return "load";
  return string_at(workload, "task").empty() ? "speed" : "spec";
}

void migrate_run(Run& run) {
  if (!is_one_of(run.manifest.version, {"0.1.0", "0.2.0", "0.3.0"})) return;
  run.lacks_retries =
      run.is_finished() && std::ranges::none_of(run.launches, is_confirming, &Launch::purpose);
  // Up to 0.3, every variable's value was stored, and a report of such a run may be published.
  const auto mask = [](std::string& command) {
    note_secrets_in(command);
    command = masked(command);
  };
  for (ServerInfo& it : run.manifest.servers) mask(it.command);
  for (Launch& it : run.launches) mask(it.command);
}

}  // namespace bracket
