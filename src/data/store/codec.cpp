#include "data/store/codec.hpp"

#include "data/sample.hpp"
#include "data/scripts.hpp"
#include "data/store/migration.hpp"
#include "data/store/shared_fields.hpp"
#include "data/store/stored_as.hpp"
#include "data/tries.hpp"
#include "llama/command_line/shown.hpp"

namespace bracket {

BRACKET_FIELDS(Url, tls, host, port, base_path)
BRACKET_FIELDS(Command, env, unset, folder, wrapper, program, args, prefers_own_libraries, wrapping, address,
               stop)
BRACKET_FIELDS(LiveServer, pid, started, port, is_its_build, build_id)
BRACKET_FIELDS(SideRelease, number, backend, asset)
BRACKET_FIELDS(Side, label, url, command, own_model, notes, repo, commit, cmake_args, build_command, live,
               release)

BRACKET_FIELDS(Limits, silence_s, load_s, prefill_s)
BRACKET_FIELDS(GivenOption, key, values)
BRACKET_FIELDS(CheckPlan, list, given, scenarios, (max_tokens, "tool_max_tokens"), chat_template_file,
               extra_body, embeds, may_go_untested, routes, routed_models, unsent_requests, cases, options)
BRACKET_FIELDS(Model, label, path, checks, sides)
BRACKET_FIELDS(Batch, workload, repetitions)
BRACKET_FIELDS(LeftOut, model, reason, is_foreign)
BRACKET_FIELDS(Plan, sides, models, brackets, budget_s, margin_pct, interleave, ranks, cooldown_s, limits,
               seed, ca_file, insecure, accepted, skipped, warnings, budget_stretches, interleaves_if_noisy,
               is_quick, left_out, batches, budget_is_limit, seeks_cures)
BRACKET_FIELDS(Pace, launch_s, prefill_s, decode_s, slowing, prompt_s)
BRACKET_FIELDS(ServerInfo, side, model, command, build, context, settings, pace, model_path, asks_for_drafts,
               drafts, defaults, thinks, lost_variables, media, old_defaults)
BRACKET_FIELDS(FileStamp, path, content)
BRACKET_FIELDS(StartState, directory, variables, plan_key, files, before, after, lock, prunable_as, has_masks,
               typed)
BRACKET_FIELDS(Manifest, format, version, created, salt, plan, host, (servers, "services"),
               (start_state, "origin"))

BRACKET_FIELDS(Schedule, model, batches, too_long, notes, first_bracket_s, next_bracket_s, first_bracket,
               interleaves, caveat, is_given_up, core_budget_s, needed_budget_s)
BRACKET_FIELDS(Bracket, model, number, candidates, batches, follows_gap, interleaves)
BRACKET_FIELDS(FlagFix, remove, add)
BRACKET_FIELDS(Launch, id, purpose, side, model, bracket, command, log, started_s, ready_s, build_id,
               gpu_layers, (group, "turn"), continues, cpu_fallback, flag_fix, layers, model_mib, devices)
BRACKET_FIELDS(LaunchEnd, launch, ending, detail, at_s, conditions, cause, waited_s)
BRACKET_FIELDS(PrefillStep, tokens, ms)
BRACKET_FIELDS(DraftCounts, drafted, accepted)
BRACKET_FIELDS(Drafting, text, loops, forced, logged, log_problem, by_position, longest_gap_ms)

BRACKET_FIELDS(Sample, launch, bracket, workload, repetition, prompt_id, log_offset, validity, detail, at_s,
               cost_s, sent_tokens, prompt_tokens, prompt_n, prompt_ms, predicted_n, predicted_ms, drafted,
               accepted, first_token_ms, last_token_ms, total_ms, drafting, recalled, progress)
BRACKET_FIELDS(Problem, outcome, place, expected, received)
BRACKET_FIELDS(Try, launch, check, name, variant, problem, evidence, error_status, cost_s, is_optional,
               informational, is_retry, has_lead_in)
BRACKET_FIELDS(CaseId, check, name)
BRACKET_FIELDS(Backlog, launch, check, costs_s, next_s, missed)
BRACKET_FIELDS(CoreDone, launch)
BRACKET_FIELDS(Cure, launch, is_on_stand_in, flags, cured)
BRACKET_FIELDS(Incident, flaw, check, name, detail, evidence, is_forced)
BRACKET_FIELDS(Health, launch, requests, texts, clocked, stream_probes, incidents, cases, timed_requests,
               media)
BRACKET_FIELDS(Crash, launch, check, name, detail, hung, ends_check, cause)

BRACKET_FIELDS(Derivation, launch, dialect, settings, reads_own_control, scripts, style, answer_opening)

BRACKET_FIELDS(Resumption, created, launches_kept, brackets_kept, next_launch, keeps_cases)
BRACKET_FIELDS(RunEnd, at_s, cut_short_by, tool_cpu_s, tool_peak_memory_mb, was_interrupted)

namespace {

Json parse_object(std::string_view text) {
  auto json = parse_json(text);
  if (!json || !json->is_object()) throw std::invalid_argument("it is not a JSON object");
  return std::move(*json);
}

}  // namespace

Codec::Codec()
    : m_records{record_named<Schedule>("schedule"),
                record_named<ServerInfo>("service"),
                record_named<Bracket>("bracket"),
                record_named<Launch>("launch"),
                record_named<LaunchEnd>("launch_end"),
                record_named<Sample>("sample"),
                record_named<Try>("try"),
                record_named<Backlog>("backlog"),
                record_named<CoreDone>("core_done"),
                record_named<Cure>("cure"),
                record_named<Derivation>("derivation"),
                record_named<Finding>("finding"),
                record_named<Resumption>("resume"),
                record_named<Health>("health"),
                record_named<Crash>("crash"),
                record_named<RunEnd>("run_end")},
      m_unmasked_keys{"type",  "purpose", "ending",  "validity", "severity", "code",  "list",    "wrapping",
                      "check", "outcome", "variant", "log",      "request",  "reply", "company", "flaw"} {}

void Codec::mask_strings(Json& json) const {
  if (json.is_string()) json = masked(json.get_ref<const std::string&>());
  if (!json.is_structured()) return;
  for (const auto& item : json.items()) {
    if (!has(m_unmasked_keys, item.key())) mask_strings(item.value());
  }
}

void Codec::add_check(const std::string& name, const Needs& needs, const Stored& stored) {
  for (const auto& kind : stored.records) {
    if (has(mapped(m_records, &StoredRecord::name), kind.name))
      throw std::logic_error(fmt::format("two kinds of record are named '{}'", kind.name));
    m_records.push_back(kind);
  }
  append(m_unmasked_keys, stored.unmasked_keys);
  m_checks.push_back({name, needs, stored});
}

const Codec::Entry& Codec::check(const std::string& name) const {
  if (const Entry* found = find_or_null(m_checks, [&](const Entry& it) { return it.name == name; }))
    return *found;
  throw std::invalid_argument(fmt::format("the check '{}' is unknown to this version", name));
}

Needs Codec::needs_of(const Strings& checks) const {
  Needs all;
  for (const auto& name : checks) {
    for (const auto need : {&Needs::users_model, &Needs::scripted_model, &Needs::llama_server,
                            &Needs::timed_arms, &Needs::cases, &Needs::planted_codes, &Needs::stand_in})
      all.*need |= check(name).needs.*need;
  }
  return all;
}

std::string Codec::encode_manifest(const Manifest& manifest) const {
  Manifest safe = manifest;
  const auto mask_sides = [](std::vector<Side>& sides) {
    for (Side& side : sides) {
      side.command = masked(side.command);
      side.build_command = masked_shell(side.build_command);
    }
  };
  mask_sides(safe.plan.sides);
  for (auto& model : safe.plan.models) mask_sides(model.sides);
  for (std::string* text : {&safe.start_state.before, &safe.start_state.after}) *text = masked_shell(*text);
  Json json = encode(safe, *this);
  mask_strings(json);
  return to_text(json, 2) + "\n";
}

Manifest Codec::decode_manifest(std::string_view text) const {
  const Json json = parse_object(text);
  if (const int format = count_at(json, "format").value_or(0); format != k_format) {
    throw std::invalid_argument(
        fmt::format("it has format {}, and this version reads format {}", format, k_format));
  }
  Manifest manifest;
  decode(json, manifest, *this);
  if (manifest.plan.sides.empty() || manifest.plan.models.empty())
    throw std::invalid_argument("its plan has no sides or no models");
  migrate_manifest(manifest);
  return manifest;
}

const StoredRecord& Codec::kind_of(const std::any& record) const {
  if (const auto* kind =
          find_or_null(m_records, [&](const StoredRecord& it) { return it.type == record.type(); }))
    return *kind;
  throw std::logic_error(
      fmt::format("no check lists the record {} among those that it stores", record.type().name()));
}

std::string Codec::encode_record(const std::any& record) const {
  const StoredRecord& kind = kind_of(record);
  Json json = {{"type", std::string(kind.name)}};
  json.update(kind.write(record, *this));
  mask_strings(json);
  return to_text(json);
}

std::any Codec::decode_record(std::string_view line) const {
  Json json = parse_object(line);
  migrate_record(json);
  const std::string name = string_at(json, "type");
  if (const auto* kind = find_or_null(m_records, [&](const StoredRecord& it) { return it.name == name; }))
    return kind->read(json, *this);
  throw std::invalid_argument(fmt::format("record type '{}' is unknown to this version", name));
}

bool Codec::add(Run& run, std::any record) const {
  const StoredRecord& kind = kind_of(record);
  return kind.add(run, std::move(record));
}

Json Codec::write(const Workload& workload) const {
  Json json = check(workload.check).stored.workload.write(workload);
  json["check"] = workload.check;
  return json;
}

void Codec::read(const Json& json, Workload& workload) const {
  const StoredWorkload& stored = check(check_of_workload(json)).stored.workload;
  if (stored.read == nullptr) throw std::invalid_argument("its workload is unknown to this version");
  workload = stored.read(json);
}

Json Codec::write(const Try& made) const {
  Json json = encode(made);
  if (!made.values.has_value()) return json;
  const auto write_values = check(made.check).stored.values.write;
  if (write_values == nullptr)
    throw std::logic_error(
        fmt::format("the check '{}' gives values, but has no `stored.values`", made.check));
  json["values"] = write_values(made.values);
  return json;
}

void Codec::read(const Json& json, Try& made) const {
  decode(json, made);
  const Json& values = member(json, "values");
  if (values.is_null()) return;
  if (const auto read_values = check(made.check).stored.values.read) made.values = read_values(values);
}

Json Codec::write(const CheckPlan& plan) const {
  Json json = encode(plan);
  for (const auto& [name, needs, stored] : m_checks) {
    if (stored.settings.write == nullptr) continue;
    const Json own = stored.settings.write(plan);
    json.update(stored.settings.key.empty() ? own : Json{{stored.settings.key, own}});
  }
  return json;
}

void Codec::read(const Json& json, CheckPlan& plan) const {
  decode(json, plan);
  if (!json.contains("options")) plan.options = options_behind(json);
  plan.needs = plan.cases.narrowed(needs_of(plan.list));
  for (const auto& [name, needs, stored] : m_checks) {
    const Json& own = stored.settings.key.empty() ? json : member(json, stored.settings.key.c_str());
    if (stored.settings.read != nullptr && !own.is_null()) stored.settings.read(own, plan);
  }
}

}  // namespace bracket
