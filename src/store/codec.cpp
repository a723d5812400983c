#include "store/codec.hpp"

#include <fmt/core.h>

#include "command/secrets.hpp"
#include "store/shared_fields.hpp"
#include "util/text.hpp"

namespace bracket {

BRACKET_FIELDS(Url, tls, host, port, base_path)
BRACKET_FIELDS(Command, env, unset, folder, wrapper, program, args, prefers_own_libraries, wrapping, address,
               stop)
BRACKET_FIELDS(Side, label, url, command, own_model, notes)
BRACKET_FIELDS(PromptSettings, prompt_tokens, depths, generated_tokens, repetitions, sizes_given,
               repetitions_given, corpus)
BRACKET_FIELDS(SpecSettings, contexts, contexts_given, reply_tokens, reply_given, repetitions, tasks,
               long_tasks)
BRACKET_FIELDS(MemorySettings, growth_prompts, most_ram_mib, most_vram_mib, most_growth_mib, most_ready_s)
BRACKET_FIELDS(TokenRange, least, most)
BRACKET_FIELDS(GoodputLimits, ttft_ms, tpot_ms, stall_ms, latency_ms)
BRACKET_FIELDS(LoadSettings, concurrency, rates, arrivals, duration_s, requests, warm_up_s, drain_s, prompts,
               prompts_given, generated, shared_prefix, replay, goodput)
BRACKET_FIELDS(Limits, silence_s, load_s, prefill_s)
BRACKET_FIELDS(CheckPlan, list, given, speed, spec, load, memory, deep_recall, scenarios, tool_cases,
               tool_tries, tool_max_tokens, chat_template_file, extra_body)
BRACKET_FIELDS(Model, label, path, checks, sides)
BRACKET_FIELDS(Plan, sides, models, brackets, budget_s, margin_pct, interleave, ranks, cooldown_s, limits,
               seed, ca_file, insecure, accepted, skipped)
BRACKET_FIELDS(Pace, launch_s, prefill_s, decode_s, slowing)
BRACKET_FIELDS(ServerInfo, side, model, command, build, context, settings, pace, model_path, asks_for_drafts,
               drafts, defaults)
BRACKET_FIELDS(FileStamp, path, content)
BRACKET_FIELDS(StartState, directory, variables, plan_key, files, before, after, lock, prunable_as)
BRACKET_FIELDS(Manifest, format, version, created, salt, plan, host, (servers, "services"),
               (start_state, "origin"))
BRACKET_FIELDS(LoadLevel, concurrency, rate, most_prompt, most_generated, replays)
BRACKET_FIELDS(Workload, prompt, generated, depth, task, load)
BRACKET_FIELDS(Batch, workload, repetitions)
BRACKET_FIELDS(Schedule, model, batches, too_long, notes, first_bracket_s, next_bracket_s)
BRACKET_FIELDS(Bracket, model, number, candidates, batches, follows_gap)
BRACKET_FIELDS(Launch, id, purpose, side, model, bracket, command, log, started_s, ready_s, build_id,
               gpu_layers, (group, "turn"))
BRACKET_FIELDS(LaunchEnd, launch, ending, detail, at_s, conditions)
BRACKET_FIELDS(DraftCounts, drafted, accepted)
BRACKET_FIELDS(Drafting, text, loops, forced, logged, log_problem, by_position, longest_gap_ms)
BRACKET_FIELDS(GreedyText, launch, tokens)
BRACKET_FIELDS(Sample, launch, bracket, workload, repetition, prompt_id, log_offset, validity, detail, at_s,
               cost_s, sent_tokens, prompt_tokens, prompt_n, prompt_ms, predicted_n, predicted_ms, drafted,
               accepted, first_token_ms, last_token_ms, total_ms, drafting, recalled)
BRACKET_FIELDS(Judgement, outcome, place, expected, received, key_order)
BRACKET_FIELDS(Reproduction, request, reply, url, needs_key, server)
BRACKET_FIELDS(Trial, launch, check, name, variant, informational, judgement, evidence, cost_s)
BRACKET_FIELDS(Shape, status, error_type, error_text, events, fields, values, prompt_tokens, text)
BRACKET_FIELDS(Observation, launch, check, name, variant, (outcome, "showing"), problem, shape, tokens,
               ran_to_limit, is_users, evidence, cost_s)

BRACKET_FIELDS(Growth, launch, prompts, ram_mib, vram_mib, cost_s)
BRACKET_FIELDS(Script, name, thinking, reasoning, opening, text, problem)
BRACKET_FIELDS(Derivation, launch, dialect, settings, reads_own_control, scripts)
BRACKET_FIELDS(LoadPass, launch, workload, repetition, at_s, is_exact)
BRACKET_FIELDS(LoadRequest, launch, outcome, due_s, sent_ms, first_token_ms, last_token_ms, total_ms,
               stall_ms, prompt_ms, prompt_tokens, cached_tokens, tokens)
BRACKET_FIELDS(LoadPassEnd, launch, sending_s, ended_early, busy_share, longest_pause_ms, stall_error_ms,
               lacked_streams, drafted, examples, cost_s)
BRACKET_FIELDS(Resumption, created, launches_kept, brackets_kept, next_launch)
BRACKET_FIELDS(RunEnd, at_s, cut_short_by, tool_cpu_s, tool_peak_memory_mb)

namespace {

// In the order of Record's alternatives.
constexpr auto k_record_types =
    name_list("schedule", "bracket", "launch", "launch_end", "sample", "trial", "derivation", "finding",
              "run_end", "greedy_text", "observation", "cache_turn", "growth", "load_pass", "load_request",
              "load_pass_end", "resume");
static_assert(k_record_types.size() == std::variant_size_v<Record>);

// Our own words are left alone: with a key such as "failed", masking them would make the run unreadable.
bool is_our_word(std::string_view key) {
  return is_one_of(key, {"type", "purpose", "ending", "validity", "severity", "code", "list", "wrapping",
                         "showing", "check", "outcome", "variant", "log", "request", "reply", "arrivals"});
}

void mask_strings(Json& json, const std::vector<std::string>& secrets) {
  if (json.is_string()) json = masked(json.get_ref<const std::string&>(), secrets);
  if (!json.is_structured()) return;
  for (const auto& item : json.items()) {
    if (!is_our_word(item.key())) mask_strings(item.value(), secrets);
  }
}

Json parse_object(std::string_view text) {
  auto json = parse_json(text);
  if (!json || !json->is_object()) throw std::invalid_argument("it is not a JSON object");
  return std::move(*json);
}

template <std::size_t Index = 0>
Record decode_as(std::string_view type, const Json& json) {
  if constexpr (Index == std::variant_size_v<Record>) {
    throw std::invalid_argument(fmt::format("record type '{}' is unknown to this version", type));
  } else {
    if (type != k_record_types[Index]) return decode_as<Index + 1>(type, json);
    std::variant_alternative_t<Index, Record> record;
    decode(json, record);
    return record;
  }
}

}  // namespace

std::string encode_manifest(const Manifest& manifest) {
  Manifest safe = manifest;
  for (auto& side : safe.plan.sides) side.command = masked(side.command);
  for (auto& model : safe.plan.models) {
    for (auto& side : model.sides) side.command = masked(side.command);
  }
  Json json = encode(safe);
  mask_strings(json, manifest.plan.secrets);
  return to_text(json, 2) + "\n";
}

Manifest decode_manifest(std::string_view text) {
  const Json json = parse_object(text);
  if (const int format = count_at(json, "format").value_or(0); format != k_format) {
    throw std::invalid_argument(
        fmt::format("it has format {}, and this version reads format {}", format, k_format));
  }
  Manifest manifest;
  decode(json, manifest);
  if (manifest.plan.sides.empty() || manifest.plan.models.empty())
    throw std::invalid_argument("its plan has no sides or no models");
  return manifest;
}

std::string encode_record(const Record& record, const std::vector<std::string>& secrets) {
  Json json = {{"type", std::string(k_record_types.at(record.index()))}};
  json.update(std::visit([](const auto& fields) { return encode(fields); }, record));
  mask_strings(json, secrets);
  return to_text(json);
}

Record decode_record(std::string_view line) {
  const Json json = parse_object(line);
  return decode_as(string_at(json, "type"), json);
}

}  // namespace bracket
