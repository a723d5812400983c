#include "report/first_screen.hpp"
#include "report/page.hpp"
#include "report/sentences.hpp"

namespace bracket {
namespace {

Phrase answer(const Alternatives& choice, Verdict verdict, bool gains, bool has_caveat) {
  if (verdict == Verdict::regression) return {"NO, " + choice.leave, Tone::bad};
  if (verdict == Verdict::inconclusive)
    return {"INCONCLUSIVE, cannot tell whether to " + choice.act, Tone::unsure};
  return {(gains ? "YES, " + choice.act : "PASS, no harm and no proven gain if you " + choice.act) +
              (has_caveat ? ", with a caveat" : ""),
          has_caveat ? Tone::unsure : Tone::good};
}

std::size_t count_words(const std::string& text) {
  return split(text, ' ').size();
}

// For a reason whose own text is too long. Empty where the start of that text says it best.
std::string in_short(const Reason& reason) {
  static const std::map<Ground, const char*> k_phrases = {
      {Ground::model_changed, "the model file changed during the run"},
      {Ground::after_failed, "your --after command failed, so your own server may be down"},
      {Ground::same_build, "both sides are the same build"},
      {Ground::cannot_start, "a server did not start"},
      {Ground::nothing_tested, "nothing could be tested"},
      {Ground::only_some_cases, "only some cases were run"},
      {Ground::models_left_out, "some models could not be run"},
      {Ground::not_ranked, "nothing could be ranked"},
      {Ground::out_of_time, "the budget ran out too soon"},
      {Ground::case_changed, "some behaviour has changed"},
      {Ground::old_does_not_start, "the old side does not start"},
      {Ground::crash_accepted, "it crashes in a case that you accept"},
      {Ground::both_crash, "both sides can crash"},
      {Ground::requests_fail, "some requests fail"},
      {Ground::setting_lost, "a setting is lost"},
      {Ground::partly_tested, "not all was tested"},
      {Ground::computes_differently, "it computes differently"},
      {Ground::speed_partly_known, "its speed is only partly known"},
      {Ground::on_cpu, "it runs on the CPU"},
      {Ground::less_on_gpu, "less of the model is on the GPU"},
      {Ground::smaller_context, "its context is smaller"}};
  return k_phrases.contains(reason.ground) ? k_phrases.at(reason.ground) : "";
}

std::string first_clause(const std::string& text) {
  const std::size_t from = std::min(text.find(' '), text.size());  // one word says nothing
  return text.substr(0, std::min({text.find(": ", from), text.find("; ", from), text.find(". ", from),
                                  text.find(" (", from)}));
}

// Each way to say it is listed, from the most telling to the shortest, and the first that fits is taken.
class HeadlineWriter {
 public:
  HeadlineWriter(const CheckList& checks, const Report& report) : m_checks(checks), m_report(report) {}

  std::string write() const {
    const std::size_t room =
        k_most_first_line_words - std::min(count_words(m_report.advice.text), k_most_first_line_words - 2);
    const Strings ways = filtered(all_ways(), [](const std::string& it) { return !it.empty(); });
    for (const auto& it : ways) {
      if (count_words(it) <= room) return it;
    }
    Strings words = split(ways.back(), ' ');
    words.resize(room);
    return join(words, " ") + "...";
  }

 private:
  Strings all_ways() const {
    const Reason* of_run = find_or_null(m_report.reasons, [](const Reason& it) { return it.side.empty(); });
    if (of_run != nullptr && m_report.verdict == Verdict::error)
      return {m_report.reason, in_short(*of_run), first_clause(of_run->text)};
    if (m_report.ranks) return {m_report.reason, first_clause(m_report.reason)};
    Strings ways = for_roster();
    append(ways, m_report.verdict == Verdict::pass ? for_pass() : for_reason(m_against.at(0)));
    Strings passing;
    for (const SideResult& it : m_report.sides) {
      if (it.verdict == Verdict::pass && m_report.verdict != Verdict::pass) passing.push_back(it.name);
    }
    if (passing.empty()) return ways;
    // Of several candidates, the reader wants the one to take.
    Strings with_good =
        mapped(filtered(ways, [](const std::string& it) { return !it.empty(); }), [&](const std::string& it) {
          return fmt::format("{}; {} {}", it, join(passing, " and "),
                             passing.size() == 1 ? "passes" : "pass");
        });
    append(with_good, ways);
    return with_good;
  }

  Strings for_roster() const {
    if (!splits_roster(m_report)) return {};
    std::array<Strings, 2> models;
    for (const ModelResult& it : m_report.models)
      models.at(it.verdict == Verdict::pass ? 0 : 1).push_back(it.model);
    const auto way = [&](bool names_switched, bool names_kept) {
      const auto listed = [](const Strings& all, bool names) {
        return names ? join(all, ", ") : counted(std::ssize(all), "model");
      };
      return fmt::format("switch {} to {}; keep {} on {}", listed(models[0], names_switched), m_name,
                         listed(models[1], names_kept), m_report.sides[0].name);
    };
    return {way(true, true), way(false, true), way(false, false)};
  }

  Strings for_pass() const {
    const std::string works = m_name + " works" + (m_report.is_roster() ? " with every model" : "");
    const std::string speed = speed_words();
    Reasons caveats = filtered(m_report.reasons, [&](const Reason& it) {
      return it.side == m_side.side && it.effect >= Effect::warning && it.ground != Ground::speed_unknown &&
             (!m_report.is_quick || it.ground != Ground::speed_partly_known);
    });
    std::ranges::stable_sort(caveats, std::greater(),
                             [](const Reason& it) { return std::pair(it.harm, it.effect); });
    Strings buts;
    if (!caveats.empty()) buts = {caveats[0].text, in_short(caveats[0]), first_clause(caveats[0].text)};
    for (const Untested& it : m_report.untested) {
      if (it.side != m_side.side || it.accepted || !buts.empty()) continue;
      if (it.lacked_time && !m_report.is_quick)
        buts = {"not every case fit the budget"};
      else if (it.is_whole && !it.lacked_time)
        buts = {it.check + " was not tested"};
    }
    std::erase(buts, "");
    Strings ways;
    for (const Reason& it : m_report.reasons) {
      if (it.side == m_side.side && it.effect == Effect::summary && buts.empty())
        append(ways, {it.text, first_clause(it.text)});
    }
    const CardAnswer answer = m_side.card.row(Question::speed).answer;
    const bool is_in_doubt = !caveats.empty() && caveats[0].ground == Ground::speed_partly_known;
    const bool tells_speed = answer == CardAnswer::unknown || answer == CardAnswer::faster ||
                             (answer == CardAnswer::same && has_speed_bound() && !is_in_doubt);
    for (const auto& it : tells_speed ? buts : Strings())
      ways.push_back(fmt::format("{}{}; but {}", works, speed, it));
    for (const auto& it : answer == CardAnswer::unknown ? Strings() : buts)
      ways.push_back(fmt::format("{}, but {}", works, it));
    append(ways, {works + speed, works});
    return ways;
  }

  bool has_speed_bound() const {
    const Cell* doubtful = most_doubtful_cell(m_report, m_side.side);
    return doubtful != nullptr && !doubtful->is_too_vague();
  }

  // What follows "new works".
  std::string speed_words() const {
    const Cell* doubtful = most_doubtful_cell(m_report, m_side.side);
    const CardAnswer answer = m_side.card.row(Question::speed).answer;
    if (answer == CardAnswer::slower || (!m_report.compares && answer != CardAnswer::unknown)) return "";
    if (answer == CardAnswer::faster) return "; " + best_gain(m_report, m_side.side);
    if (doubtful == nullptr)
      return answer == CardAnswer::unknown ? "; its speed is unknown" : "; speed was not measured";
    if (doubtful->is_too_vague()) return "; its speed is unknown";
    const double loss_pct = doubtful->worst_loss_pct();
    if (answer == CardAnswer::same && (!m_report.is_quick || loss_pct <= 0)) return ", and is no slower";
    return loss_pct <= 0 ? "; its speed is unknown"
                         : fmt::format(", and may be up to {:.0f}% slower{}", std::ceil(loss_pct),
                                       speed_scope(m_report, m_side.side));
  }

  Strings for_reason(const Reason& reason) const {
    const bool works = m_side.card.row(Question::works).answer == CardAnswer::yes;
    const std::string text = (reason.model.empty() ? "" : m_report.about(reason.model)) + reason.text;
    Strings ways;
    if (reason.ground == Ground::unfinished && reason.effect == Effect::inconclusive)
      return {"stopped early; " + (works ? fmt::format("so far {} works", m_name) : first_doubt()),
              "stopped early"};
    if (const CaseResult* failing = case_of(reason)) ways = for_case(*failing);
    if (const Cell* cell = cell_of(reason); cell != nullptr && reason.ground == Ground::slower)
      ways = with_tails(fmt::format("{}{} is {} in {}", m_report.about(reason.model), m_name,
                                    cell->loss_text(), cell->name()));
    if (reason.effect == Effect::inconclusive && works && reason.ground == Ground::speed_unknown)
      ways.push_back(m_name + " works" + speed_words());
    else if (reason.effect == Effect::inconclusive && works &&
             question_of(m_checks, reason) == Question::speed)
      append(ways, {fmt::format("{} works, but {}", m_name, text),
                    fmt::format("{} works, but {}", m_name, first_clause(reason.text)),
                    m_name + " works; its speed is unknown"});
    if (reason.ground == Ground::does_not_start && m_name != m_side.side)
      ways.push_back(m_report.about(reason.model) + m_name + " does not start");
    append(ways, {text, first_clause(reason.text), in_short(reason)});
    return ways;
  }

  std::string first_doubt() const {
    for (const Reason& it : m_against) {
      if (const CaseResult* failing = case_of(it)) return fmt::format("{} may be broken", failing->name);
    }
    return m_name + " has not been tested with your model yet";
  }

  Strings for_case(const CaseResult& failing) const {
    const bool is_proven = failing.change != Change::inconclusive;
    const auto alike = std::ranges::count_if(m_report.cases, [&](const CaseResult& it) {
      return it.blocks && it.side == failing.side && it.check == failing.check && it.change == failing.change;
    });
    const std::string cause = failing.cause.empty() ? first_clause(failing.summary) : failing.cause;
    const auto others = std::ranges::count_if(m_report.models, [&](const ModelResult& it) {
      return it.model != failing.model && it.verdict == Verdict::regression;
    });
    const std::string where =
        others > 0 ? fmt::format("{} and {} more: ", failing.model, others) : m_report.about(failing.model);
    const std::string subject =
        has(m_checks.names(), failing.check) ? m_checks.named(failing.check).subject : "";
    // A case that fails only after others is a bystander.
    if (subject.empty() || failing.lead_in || failing.harm == Harm::server) {
      if (failing.cause.empty()) return {};
      return with_tails(fmt::format("{}on {}, {}{}", where, m_name, is_proven ? "" : "perhaps ", cause),
                        failing.cure);
    }
    const char* verb = !m_report.compares ? "has a problem with" : is_proven ? "breaks" : "may break";
    const std::string what = fmt::format("{}{} {} {}", where, m_name, verb, subject);
    const std::string which = fmt::format("{} ({})", what, alike > 1 ? counted(alike, "case") : failing.name);
    const Strings long_ways = with_tails(which + ": " + cause, failing.cure);
    const Strings short_ways = with_tails(which, failing.cure);
    // A status alone says little.
    const std::string fuller =
        failing.cause.empty() ? which + ": " + failing.summary.substr(0, failing.summary.find(" (")) : "";
    return {long_ways[0] == long_ways.back() ? fuller : "",
            long_ways[0],
            short_ways[0],
            long_ways.back(),
            short_ways.back(),
            what};
  }

  // Whoever must choose needs the other half of the story. The last way has no tail.
  Strings with_tails(const std::string& text, const std::string& cure = "") const {
    const auto fixed = std::ranges::count_if(m_report.cases, [&](const CaseResult& it) {
      return it.side == m_side.side && it.change == Change::fixed;
    });
    const std::string tail = !cure.empty() ? fmt::format("; {} cures that", cure)
                             : fixed > 0   ? fmt::format("; it fixes {}", counted(fixed, "case"))
                                           : "";
    return {text + tail, text};
  }

  const CaseResult* case_of(const Reason& reason) const {
    return find_or_null(m_report.cases, [&](const CaseResult& it) {
      return it.blocks && std::tie(it.model, it.side, it.check, it.name) ==
                              std::tie(reason.model, reason.side, reason.check, reason.name);
    });
  }

  const Cell* cell_of(const Reason& reason) const {
    const auto cells = pointers_to(m_report.cells, [&](const Cell& it) {
      return it.verdict == CellVerdict::slower && it.can_regress() &&
             std::tie(it.model, it.side, it.workload.check, it.workload.name) ==
                 std::tie(reason.model, reason.side, reason.check, reason.name);
    });
    return cells.empty() ? nullptr
                         : std::ranges::min(cells, {}, [](const Cell* it) { return it->gain->estimate; });
  }

  const CheckList& m_checks;
  const Report& m_report;
  const SideResult& m_side = m_report.worst_side();
  const std::string& m_name = m_side.name;
  Reasons m_against = reasons_against(m_report.reasons, m_side.side, m_report.sides[0].side);
};

}  // namespace

bool splits_roster(const Report& report) {
  const auto passing = std::ranges::count(report.models, Verdict::pass, &ModelResult::verdict);
  return report.is_roster() && report.sides.size() == 2 && !report.ranks && !report.choice && passing > 0 &&
         passing < std::ssize(report.models);
}

Phrase advice_for(const Report& report, Verdict verdict, const std::string& side) {
  const bool gains = std::ranges::any_of(report.cells, [&](const Cell& cell) {
    return cell.gated && cell.verdict == CellVerdict::faster && (side.empty() || cell.side == side);
  });
  const bool has_caveat = std::ranges::any_of(
      report.sides, [&](const SideResult& it) { return it.has_caveat && (side.empty() || it.side == side); });
  if (report.ranks && verdict == Verdict::pass && side.empty()) return {"RANKED", Tone::good};
  if (splits_roster(report) && verdict != Verdict::pass) {
    Phrase word = verdict_phrase(verdict);
    std::ranges::transform(word.text, word.text.begin(), [](unsigned char it) { return std::toupper(it); });
    return word;
  }
  if (report.choice && verdict != Verdict::error) return answer(*report.choice, verdict, gains, has_caveat);
  if (verdict == Verdict::pass && has_caveat) return {"PASS, with a caveat", Tone::unsure};
  switch (verdict) {
    case Verdict::pass:
      return {!report.compares ? "PASS" : gains ? "PASS, switch" : "PASS, safe to switch", Tone::good};
    case Verdict::regression:
      return {report.compares ? "REGRESSION, do not switch" : "FAILED", Tone::bad};
    case Verdict::inconclusive:
      return {"INCONCLUSIVE, cannot tell", Tone::unsure};
    case Verdict::error:
      break;
  }
  return {"ERROR, could not measure", Tone::bad};
}

std::string headline_of(const CheckList& checks, const Report& report) {
  return HeadlineWriter(checks, report).write();
}

}  // namespace bracket
