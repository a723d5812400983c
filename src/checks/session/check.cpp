#include "base/error.hpp"
#include "checks/session/session.hpp"
#include "data/store/shared_fields.hpp"
#include "data/store/stored_as.hpp"

namespace bracket {

BRACKET_FIELDS(SessionOutline, file, name, fingerprint, request_bytes, reply_tokens, notes)
BRACKET_FIELDS(SessionSettings, sessions, quotes)
BRACKET_FIELDS(SessionWorkload, session, turns)
BRACKET_FIELDS(ReplayedTurn, number, ending, problem, prompt_tokens, cached_tokens, reply_tokens,
               first_token_ms, total_ms, evidence, flaws, kind)
BRACKET_FIELDS(SessionPass, session, turns, built_in_bytes)

namespace {

constexpr Option k_session_file{
    "session", "FILE",
    "Replay these requests: a recording, a HAR file or llama-swap's captures; may be repeated",
    OptionKind::paths};
constexpr Option k_quote_session{"quote-session", "",
                                 "Let the report and the run folder hold text of a session's failing turns",
                                 OptionKind::on_off};

void configure_session(Settings& settings, CheckPlan& plan) {
  auto& own = plan.settings.edit<SessionSettings>() = {.quotes = settings[k_quote_session].is_on()};
  for (const auto& typed : settings[k_session_file].values) {
    if (typed.empty())
      throw InputError("{} is empty; give a recording's path", settings[k_session_file].source);
    const fs::path path = (fs::path(absolute_path(typed)) / "").lexically_normal().parent_path();
    if (has(mapped(own.sessions, &SessionOutline::file), path.string()))
      throw InputError("{} '{}' is given twice; remove one", settings[k_session_file].source, typed);
    const bool is_taken = has(mapped(own.sessions, &SessionOutline::name), base_name(path));
    own.sessions.push_back(
        {path, base_name(path) + (is_taken ? fmt::format("-{}", own.sessions.size() + 1) : "")});
  }
  if (plan.includes(k_session) && own.sessions.empty())
    throw InputError(
        "the session check has nothing to replay; add --session FILE, which `llama-bracket record` writes");
}

// The models of a roster share one copy.
std::shared_ptr<const RecordedSession> shared_session(const std::string& file) {
  static std::map<std::string, std::weak_ptr<const RecordedSession>> loaded;
  auto session = loaded[file].lock();
  if (!session) loaded[file] = session = std::make_shared<const RecordedSession>(read_session(file));
  return session;
}

void prepare_sessions(CheckPlan& plan, Inputs& inputs) {
  for (SessionOutline& outline : plan.settings.edit<SessionSettings>().sessions) {
    const auto& session =
        inputs.own.edit<SessionInputs>().sessions.emplace_back(shared_session(outline.file));
    outline.fingerprint = session->fingerprint;
    outline.request_bytes = mapped(session->turns, &RecordedTurn::prompt_bytes);
    outline.reply_tokens = mapped(session->turns, &RecordedTurn::reply_tokens);
    outline.notes = session->notes;
  }
}

Strings files_of_sessions(const CheckPlan& plan) {
  Strings files;
  for (const SessionOutline& it : plan.settings.get<SessionSettings>().sessions)
    append(files, mapped(session_files(it.file), [](const fs::path& file) { return file.string(); }));
  return files;
}

Json write_session_workload(const Workload& workload) {
  Json json = encode(workload.as<SessionWorkload>());
  json["session_name"] = workload.name.substr(0, workload.name.rfind(" ("));
  return json;
}

Workload read_session_workload(const Json& json) {
  SessionWorkload sizes;
  decode(json, sizes);
  return session_workload(string_at(json, "session_name"), sizes);
}

}  // namespace

decltype(Stored::values) stored_passes() {
  return values_of<SessionPass>();
}

Check session_check() {
  return {.name = k_session,
          .runs = ByDefault::never,
          .subject = "your recorded session",
          .options = {k_session_file, k_quote_session},
          .configure = configure_session,
          .prepare = prepare_sessions,
          .files = files_of_sessions,
          .history_key =
              [](const CheckPlan& plan) {
                return join(
                    mapped(plan.settings.get<SessionSettings>().sessions, &SessionOutline::fingerprint), ",");
              },
          .stored = {.values = stored_passes(),
                     .settings = settings_named<SessionSettings>(k_session),
                     .workload = {write_session_workload, read_session_workload}},
          .cases = session_cases,
          .compare = compare_sessions,
          .timed = timed_sessions(),
          .assess = assess_session,
          .present = present_session};
}

}  // namespace bracket
