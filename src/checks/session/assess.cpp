#include <fmt/ranges.h>
#include "checks/session/session.hpp"
#include "data/store/stored_as.hpp"

namespace bracket {
namespace {

// A template may differ by a few tokens, and a server always reads the last ones again.
constexpr int k_least_reread = 64;
constexpr double k_lost_cache = 0.5;
constexpr double k_notable_cache = 0.1;
// One pass a side shows only a gross loss of speed.
constexpr double k_longer_wait = 1.8;
constexpr double k_unnoticed_ms = 100;

struct SessionRow {
  std::string model;
  std::string side;
  std::string session;
  int turns = 0;
  int errors = 0;
  int sound_calls = 0;
  int bad_calls = 0;
  int cut_short = 0;
  std::optional<long long> tokens_read;
  std::optional<long long> tokens_cached;
};
BRACKET_FIELDS(SessionRow, model, side, session, turns, errors, sound_calls, bad_calls, cut_short,
               tokens_read, tokens_cached)

// What a turn reads again that the other side took from its cache.
int read_again(const ReplayedTurn& before, const ReplayedTurn& after) {
  if (!before.cached_tokens || !after.cached_tokens || !before.prompt_tokens || !after.prompt_tokens)
    return 0;
  const int more_read =
      (*after.prompt_tokens - *after.cached_tokens) - (*before.prompt_tokens - *before.cached_tokens);
  return std::max(std::min(more_read, *before.cached_tokens - *after.cached_tokens), 0);
}

// Both sides were sent the same, so a template or a tokenizer explains only a small difference.
bool has_shrunk(const ReplayedTurn& before, const ReplayedTurn& after) {
  const int lost = after.prompt_tokens ? before.prompt_tokens.value_or(0) - *after.prompt_tokens : 0;
  return lost >= std::max(k_least_reread, before.prompt_tokens.value_or(0) / 4);
}

Strings new_flaws(const ReplayedTurn& before, const ReplayedTurn& after) {
  return filtered(after.flaws, [&](const std::string& it) { return !has(before.flaws, it); });
}

bool is_worse(const ReplayedTurn& before, const ReplayedTurn& after, SessionFault fault) {
  using enum TurnEnding;
  if (before.ending == error || after.ending == error)
    return fault == SessionFault::errors && before.ending != error;
  if (fault == SessionFault::cache)
    return read_again(before, after) >=
           std::max<double>(k_least_reread, k_lost_cache * before.cached_tokens.value_or(0));
  if (fault == SessionFault::wait)
    return after.first_token_ms > k_longer_wait * before.first_token_ms + k_unnoticed_ms &&
           read_again(before, after) < k_least_reread;
  if (fault == SessionFault::replies) return has_shrunk(before, after) || !new_flaws(before, after).empty();
  return fault == SessionFault::tool_calls && ((before.ending == call && after.ending != call) ||
                                               (before.ending != bad_call && after.ending == bad_call));
}

std::string turn_list(const std::vector<int>& numbers) {
  const auto shown = std::min<std::ptrdiff_t>(std::ssize(numbers), 5);
  return fmt::format(
      "{} {}{}", numbers.size() == 1 ? "turn" : "turns",
      fmt::join(numbers.begin(), numbers.begin() + shown, ", "),
      std::ssize(numbers) > shown ? fmt::format(" and {} more", std::ssize(numbers) - shown) : "");
}

std::vector<int> turns_that_end(const SessionPass& pass, TurnEnding ending) {
  return mapped(filtered(pass.turns, [&](const ReplayedTurn& it) { return it.ending == ending; }),
                &ReplayedTurn::number);
}

class SessionJudge {
 public:
  SessionJudge(const Comparison& comparison, const CasePair& pair)
      : m_comparison(comparison),
        m_try(*pair.after[0]),
        m_before(pair.before[0]->get<SessionPass>()),
        m_after(m_try.get<SessionPass>()) {}

  Rulings judge() {
    if (m_before.turns.empty()) return {};
    if (m_comparison.compares() &&
        turns_that_end(m_before, TurnEnding::error).size() == m_before.turns.size())
      return {{Change::not_testable, fmt::format("every turn fails on {}: {}", m_comparison.baseline(),
                                                 m_before.turns[0].problem)}};
    judge_turns(SessionFault::errors, TurnEnding::error, Harm::request);
    judge_calls();
    judge_replies();
    judge_cache();
    if (m_before.built_in_bytes > 0 && m_comparison.compares()) judge_waits();
    return m_rulings;
  }

 private:
  void judge_calls() {
    const auto has_calls = [](const SessionPass& it) {
      return !turns_that_end(it, TurnEnding::call).empty() ||
             !turns_that_end(it, TurnEnding::bad_call).empty();
    };
    if (has_calls(m_before) || has_calls(m_after)) {
      judge_turns(SessionFault::tool_calls, TurnEnding::bad_call, Harm::tool_call);
    } else if (m_before.built_in_bytes > 0) {
      m_rulings.emplace_back(named(SessionFault::tool_calls)).detail =
          "the model makes no call on either side";
    }
  }

  void judge_replies() {
    const auto worse = worse_turns(m_before, m_after, SessionFault::replies);
    Ruling result = named(SessionFault::replies);
    result.change = is_loss(worse, SessionFault::replies) ? Change::regressed : Change::both_pass;
    result.harm = Harm::answer;
    if (result.change == Change::regressed) {
      const ReplayedTurn& before = *turn_of(m_before, worse[0]);
      const ReplayedTurn& after = *turn_of(m_after, worse[0]);
      describe(result, worse,
               has_shrunk(before, after)
                   ? fmt::format("the prompt has {} tokens, and {} on {}", after.prompt_tokens.value_or(0),
                                 before.prompt_tokens.value_or(0), m_comparison.baseline())
                   : join(new_flaws(before, after), "; "));
    }
    if (m_comparison.compares()) m_rulings.push_back(std::move(result));
  }

  void judge_cache() {
    double cached = 0;
    double lost = 0;
    double gained = 0;
    for (const ReplayedTurn& after : m_after.turns) {
      const ReplayedTurn* before = turn_of(m_before, after.number);
      if (before == nullptr || !after.cached_tokens) continue;
      cached += before->cached_tokens.value_or(0);
      lost += read_again(*before, after);
      gained += read_again(after, *before);
    }
    if (!m_comparison.compares() || cached + gained < k_least_reread) return;
    const auto worse = worse_turns(m_before, m_after, SessionFault::cache);
    const double share = (lost - gained) / std::max(cached, 1.0);
    Ruling result = named(SessionFault::cache);
    result.harm = Harm::wait;
    result.change = std::abs(lost - gained) < k_least_reread || std::abs(share) < k_notable_cache
                        ? Change::both_pass
                    : share >= k_lost_cache && !worse.empty() ? Change::regressed
                    : share < -1                              ? Change::fixed
                                                              : Change::changed;
    result.is_notable = share > 0;
    if (result.change != Change::both_pass)
      result.detail =
          share < 0 ? fmt::format("it takes {:.0f} more tokens from its cache", gained - lost)
                    : fmt::format("it reads {:.0f} tokens again, {:.0f}% of what {} takes from its cache{}",
                                  lost - gained, 100 * share, m_comparison.baseline(),
                                  worse.empty() ? "" : ", in " + turn_list(worse));
    m_rulings.push_back(std::move(result));
  }

  // It must hold in a quarter of the turns, as it may begin only late, and in each of those that are tried
  // again.
  void judge_waits() {
    const auto worse = worse_turns(m_before, m_after, SessionFault::wait);
    Ruling result = named(SessionFault::wait);
    result.harm = Harm::wait;
    const std::size_t turns = m_after.turns.size();
    const std::size_t fewest =
        m_comparison.is_retry ? std::max<std::size_t>(turns, 1) : std::max<std::size_t>((turns + 3) / 4, 2);
    result.change = m_comparison.change_of(true, worse.size() < fewest);
    if (result.change == Change::regressed) {
      const double times = median(mapped(worse, [&](int it) {
        return turn_of(m_after, it)->first_token_ms / turn_of(m_before, it)->first_token_ms;
      }));
      result.cause = fmt::format("an agent's turns wait {:.1f} times as long", times);
      result.detail = fmt::format("the first token takes {:.1f} times as long as on {}, in {}", times,
                                  m_comparison.baseline(), turn_list(worse));
    }
    m_rulings.push_back(std::move(result));
  }

  Ruling named(SessionFault fault) const { return {.name = session_case(m_after.session, fault)}; }

  // A model slips here and not there by chance, so it is worth a retry only if new slips in more turns.
  bool is_loss(const std::vector<int>& worse, SessionFault fault) const {
    const bool any_will_do = fault == SessionFault::errors || m_comparison.is_retry;
    return worse.size() > (any_will_do ? 0 : worse_turns(m_after, m_before, fault).size());
  }

  std::string problem_of(int number) const {
    const ReplayedTurn& turn = *turn_of(m_after, number);
    return !turn.problem.empty()
               ? turn.problem
               : fmt::format("it {}, where {} makes a call",
                             turn.ending == TurnEnding::cut ? "runs into its limit" : "makes no call",
                             m_comparison.baseline());
  }

  void judge_turns(SessionFault fault, TurnEnding bad, Harm harm) {
    const bool compares = m_comparison.compares();
    const auto worse = worse_turns(m_before, m_after, fault);

    const auto failing = turns_that_end(m_after, bad);
    Ruling result = named(fault);
    result.harm = harm;
    const bool is_lost = is_loss(worse, fault);
    result.change = is_lost            ? Change::regressed
                    : !failing.empty() ? (compares ? Change::both_fail : Change::fail)
                                       : m_comparison.change_of(turns_that_end(m_before, bad).empty(), true);
    if (const auto& shown = is_lost ? worse : failing; !shown.empty())
      describe(result, shown, problem_of(shown[0]));
    if (result.change == Change::fixed)
      result.detail = "before, " + turn_of(m_before, turns_that_end(m_before, bad)[0])->problem;
    m_rulings.push_back(std::move(result));
  }

  void describe(Ruling& result, const std::vector<int>& numbers, const std::string& problem) const {
    const ReplayedTurn& first = *turn_of(m_after, numbers[0]);

    result.detail = fmt::format("{}: {}", turn_list(numbers), problem);
    const Try witness{.launch = m_try.launch, .evidence = first.evidence};
    result.failure =
        failure_of(m_comparison.run, witness,
                   {Outcome::differs, fmt::format("turn {}", first.number), "a reply that works",
                    problem + (first.evidence ? "" : " (--quote-session keeps the request and the reply)")});
  }

  const Comparison& m_comparison;
  const Try& m_try;
  const SessionPass& m_before;
  const SessionPass& m_after;
  Rulings m_rulings;
};

SessionRow row_of(const Assessment& assessment, const std::string& side, const SessionPass& pass) {
  const auto count = [&](TurnEnding ending) { return static_cast<int>(turns_that_end(pass, ending).size()); };
  SessionRow row{assessment.model,
                 side,
                 pass.session,
                 static_cast<int>(pass.turns.size()),
                 count(TurnEnding::error),
                 count(TurnEnding::call),
                 count(TurnEnding::bad_call),
                 count(TurnEnding::cut)};
  for (const ReplayedTurn& it : pass.turns) {
    if (!it.cached_tokens || !it.prompt_tokens) continue;
    row.tokens_read = row.tokens_read.value_or(0) + *it.prompt_tokens - *it.cached_tokens;
    row.tokens_cached = row.tokens_cached.value_or(0) + *it.cached_tokens;
  }
  return row;
}

void assess_replay(const Assessment& assessment, const std::string& side, const SessionOutline& session) {
  const SessionPass* before = pass_of(assessment.tries(assessment.baseline(), k_session), session.name);
  const CaseResult* errors =
      assessment.find_case(side, k_session, session_case(session.name, SessionFault::errors));
  if (before == nullptr || pass_of(assessment.tries(side, k_session), session.name) == nullptr) return;
  const auto replayed = before->turns.size() - turns_that_end(*before, TurnEnding::error).size();
  if (before->turns.empty() || (assessment.compares() && replayed == 0)) return;
  if (errors != nullptr && errors->change == Change::both_fail && !errors->is_unconfirmed)
    assessment.warn(FindingCode::request_failed, "{} fails on both sides in {}", session.name,
                    errors->detail);
  if (!session.notes.empty())
    assessment.add_reason(side, Effect::limit, Ground::partly_tested, session.name + " was not read whole");
  if (before->turns.size() < session.request_bytes.size())
    assessment.add_reason(side, Effect::limit, Ground::partly_tested,
                          fmt::format("--budget had time for only the first {} of {}'s {} turns",
                                      before->turns.size(), session.name, session.request_bytes.size()));
  else if (replayed < before->turns.size())
    assessment.add_reason(side, Effect::limit, Ground::partly_tested,
                          fmt::format("only {} of {}'s {} turns work on {}", replayed, session.name,
                                      before->turns.size(), assessment.baseline()));
}

}  // namespace

std::string session_case(const std::string& session, SessionFault fault) {
  return session + "/" + replace_all(name_of(fault), "_", "-");
}

const SessionPass* pass_of(const Tries& tries, const std::string& session) {
  const Tries own = tries_named(tries, session_case(session, SessionFault::errors));
  return own.empty() ? nullptr : &own[0]->get<SessionPass>();
}

const ReplayedTurn* turn_of(const SessionPass& pass, int number) {
  const auto found = std::ranges::lower_bound(pass.turns, number, {}, &ReplayedTurn::number);
  return found == pass.turns.end() || found->number != number ? nullptr : &*found;
}

std::vector<int> worse_turns(const SessionPass& before, const SessionPass& after, SessionFault fault) {
  std::vector<int> numbers;
  for (const ReplayedTurn& turn : after.turns) {
    if (const ReplayedTurn* usual = turn_of(before, turn.number);
        usual != nullptr && is_worse(*usual, turn, fault))
      numbers.push_back(turn.number);
  }
  return numbers;
}

Rulings compare_sessions(const Comparison& comparison) {
  return each_case(comparison,
                   [](const Comparison& it, const CasePair& pair) { return SessionJudge(it, pair).judge(); });
}

void assess_session(const Assessment& assessment) {
  for (const SessionOutline& session : assessment.settings<SessionSettings>().sessions) {
    for (const auto& note : session.notes)
      assessment.warn(FindingCode::input_doubtful, "--session {}: {}", session.name, note);
    for (const auto& side : assessment.plan().sides) {
      if (const SessionPass* pass = pass_of(assessment.tries(side.label, k_session), session.name))
        assessment.report.add_row(row_of(assessment, side.label, *pass));
    }
    for (const auto& side : assessment.judged_sides()) assess_replay(assessment, side, session);
  }
}

Section present_session(const Report& report) {
  const auto& rows = report.rows<SessionRow>();
  Section section{.fields = {json_field("sessions", rows)}};
  for (const auto& own : grouped(rows, [](const SessionRow& it) { return std::tie(it.model, it.session); })) {
    Table& table = section.tables.emplace_back(Table{fmt::format("{}: {}", own[0]->model, own[0]->session),
                                                     {{"side"},
                                                      {"turns", true},
                                                      {"errors", true},
                                                      {"sound calls", true},
                                                      {"bad calls", true},
                                                      {"cut short", true},
                                                      {"tokens read", true},
                                                      {"from the cache", true}}});
    const auto shown = [](std::optional<long long> count) {
      return Phrase{count ? std::to_string(*count) : "-"};
    };
    for (const SessionRow* it : own) {
      table.rows.push_back({{it->side},
                            shown(it->turns),
                            shown(it->errors),
                            shown(it->sound_calls),
                            shown(it->bad_calls),
                            shown(it->cut_short),
                            shown(it->tokens_read),
                            shown(it->tokens_cached)});
      section.measure({it->model, it->side, it->session}, "session_errors", Unit::count, it->errors);
      section.measure({it->model, it->side, it->session}, "session_tokens_read", Unit::tokens,
                      it->tokens_read);
    }
  }
  return section;
}

}  // namespace bracket
