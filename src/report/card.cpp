#include "base/units.hpp"
#include "report/first_screen.hpp"
#include "report/sentences.hpp"

namespace bracket {
namespace {

// Of a failing case, which the table below the card tells in full.
constexpr std::size_t k_longest_detail = 120;

class CardMaker {
 public:
  CardMaker(const CheckList& checks, const Report& report, const SideResult& side)
      : m_checks(checks), m_report(report), m_side(side) {}

  Card make() const {
    Card card{.rows = {works(), quality(), speed(), memory()},
              .not_tested = untested_parts(m_report, m_side.side)};
    for (const Reason& it : m_report.reasons) {
      if (it.side != m_side.side || it.effect < Effect::warning || it.effect > Effect::caveat) continue;
      const std::string text = text_of(it);
      const bool is_told =
          std::ranges::any_of(card.rows, [&](const CardRow& row) { return contains(row.detail, text); }) ||
          (it.ground == Ground::speed_unknown && !it.name.empty()) ||
          (it.ground == Ground::slower && card.row(Question::speed).tone == Tone::bad);
      if (!is_told) add_once(it.ground == Ground::case_changed ? card.changed : card.caveats, text);
    }
    return card;
  }

 private:
  std::string text_of(const Reason& reason) const {
    return (reason.model.empty() ? "" : m_report.about(reason.model)) + reason.text;
  }

  // The answer where something about this question keeps the side from passing.
  std::optional<CardRow> objection(Question question, CardAnswer if_proven) const {
    const Reasons own = filtered(m_against, [&](const Reason& it) {
      return it.effect >= Effect::inconclusive && it.ground != Ground::unfinished &&
             question_of(m_checks, it) == question;
    });
    if (own.empty()) return std::nullopt;
    const auto more = std::ranges::count(own, own[0].effect, &Reason::effect) - 1;
    return CardRow{question, own[0].effect == Effect::regression ? if_proven : CardAnswer::unknown,
                   (own[0].ground == Ground::case_fails && question == Question::works
                        ? first_words(text_of(own[0]), k_longest_detail)
                        : text_of(own[0])) +
                       (more > 0 ? fmt::format(" (and {} more)", more) : "")};
  }

  // Of a roster's models, the least reassuring.
  std::optional<CardRow> noted(Question question) const {
    const auto notes = pointers_to(m_report.card_notes, [&](const CardNote& it) {
      return it.side == m_side.side && it.row.question == question;
    });
    if (notes.empty()) return std::nullopt;
    const CardNote& worst = *std::ranges::max(notes, {}, [](const CardNote* it) { return it->row.tone; });
    return CardRow{question, worst.row.answer, m_report.about(worst.model) + worst.row.detail};
  }

  // "214 cases pass", "7 fixed", "9 already broken on b8646".
  Strings case_counts() const {
    std::map<Change, int> counts;
    int accepted = 0;
    for (const CaseResult& it : m_report.cases) {
      if (it.side != m_side.side || it.is_unconfirmed || !it.is_listed) continue;
      counts[it.change] += it.count;
      accepted += it.accepted ? 1 : 0;
    }
    const int passing = counts[Change::both_pass] + counts[Change::pass] + counts[Change::fixed];
    Strings parts;
    if (passing > 0) parts.push_back(counted(passing, "case") + (passing == 1 ? " passes" : " pass"));
    if (counts[Change::fixed] > 0) parts.push_back(fmt::format("{} fixed", counts[Change::fixed]));
    if (accepted > 0) parts.push_back(fmt::format("{} broken, but accepted", accepted));
    if (counts[Change::both_fail] > 0)
      parts.push_back(
          fmt::format("{} already broken on {}", counts[Change::both_fail], m_report.sides[0].name));
    return parts;
  }

  CardRow works() const {
    const Strings counts = case_counts();
    if (auto row = objection(Question::works, CardAnswer::no)) {
      if (!counts.empty()) row->detail += "; " + join(counts, "; ");
      return *row;
    }
    const std::string seen = counts.empty() ? "it starts and completes its requests" : join(counts, "; ");
    if (!m_side.has_core)
      return {Question::works, CardAnswer::unknown,
              "it has not been tested with your model yet" + (counts.empty() ? "" : "; so far " + seen)};
    return {Question::works, CardAnswer::yes, (m_is_unfinished ? "so far " : "") + seen};
  }

  CardRow quality() const {
    if (auto row = objection(Question::quality, CardAnswer::worse)) return *row;
    return noted(Question::quality).value_or(CardRow{Question::quality});
  }

  std::string figures_of(const Cell& cell) const {
    const std::string name = m_report.about(cell.model) + cell.name();
    if (!cell.delta_pct) return fmt::format("{}: {} {}", name, figure(cell.new_value), name_of(cell.unit));
    return fmt::format("{} {}{}", name, signed_pct(*cell.delta_pct),
                       cell.interval_pct ? " (" + cell.interval_text() + ")" : "");
  }

  CardRow speed() const {
    const auto gated = pointers_to(m_report.cells, [&](const Cell& it) {
      return it.side == m_side.side && it.is_measured() && (it.must_be_decided() || !m_report.compares);
    });
    const Cell* doubtful = most_doubtful_cell(m_report, m_side.side);
    const std::string gain = best_gain(m_report, m_side.side);
    const Reason* unknown = find_or_null(m_report.reasons, [&](const Reason& it) {
      return it.side == m_side.side && it.ground == Ground::speed_unknown;
    });
    if (auto row = objection(Question::speed, CardAnswer::slower)) {
      if (doubtful != nullptr && unknown != nullptr && row->detail.starts_with(text_of(*unknown)))
        row->detail = figures_of(*doubtful) + why_noisy();
      if (!gain.empty()) row->detail += "; " + gain;
      return *row;
    }
    const Reason* loss = find_or_null(m_report.reasons, [&](const Reason& it) {
      return it.side == m_side.side && it.ground == Ground::probably_slower;
    });
    if (loss != nullptr)
      return {Question::speed, CardAnswer::slower,
              fmt::format("{}, which is within the margin of {:g}%", text_of(*loss), m_report.margin_pct),
              Tone::unsure};
    if (unknown != nullptr)
      return {Question::speed, CardAnswer::unknown,
              doubtful != nullptr ? figures_of(*doubtful) + why_noisy() : text_of(*unknown)};
    if (gated.empty()) return noted(Question::speed).value_or(CardRow{Question::speed});
    if (doubtful == nullptr) {
      const Strings first = mapped(std::span(gated).first(std::min<std::size_t>(gated.size(), 2)),
                                   [&](const Cell* it) { return figures_of(*it); });
      return {Question::speed, CardAnswer::measured, join(first, "; ")};
    }
    if (!gain.empty()) return {Question::speed, CardAnswer::faster, gain};
    return {Question::speed, CardAnswer::same,
            fmt::format("within {:g}%{}; at worst, {}", m_report.margin_pct,
                        speed_scope(m_report, m_side.side), figures_of(*doubtful))};
  }

  std::string why_noisy() const {
    return has(mapped(m_report.findings, &Finding::code), FindingCode::disturbed) ? "; the machine was busy"
                                                                                  : "";
  }

  CardRow memory() const {
    if (auto row = objection(Question::memory, CardAnswer::worse)) return *row;
    const Reason* worse = find_or_null(m_report.reasons, [&](const Reason& it) {
      return it.side == m_side.side && it.effect >= Effect::limit &&
             question_of(m_checks, it) == Question::memory;
    });
    if (worse != nullptr) return {Question::memory, CardAnswer::differs, text_of(*worse)};
    CardRow row = noted(Question::memory).value_or(CardRow{Question::memory});
    const SideOffload* own = find_or_null(m_report.offloads, [&](const SideOffload& it) {
      return it.side == m_side.side && it.offload.is_known();
    });
    if (own == nullptr || m_report.is_roster() || (row.detail.empty() && !own->offload.is_on_gpu()))
      return row;
    if (row.detail.empty())
      row = {Question::memory, m_report.compares ? CardAnswer::same : CardAnswer::measured};
    row.detail = "on " + describe(own->offload) + (row.detail.empty() ? "" : "; " + row.detail);
    return row;
  }

  const CheckList& m_checks;
  const Report& m_report;
  const SideResult& m_side;
  Reasons m_against = reasons_against(m_report.reasons, m_side.side, m_report.sides[0].side);
  bool m_is_unfinished = has(mapped(m_against, &Reason::ground), Ground::unfinished);
};

}  // namespace

Question question_of(const CheckList& checks, const Reason& reason) {
  if (reason.ground >= Ground::on_cpu || reason.harm == Harm::memory) return Question::memory;
  if (reason.ground >= Ground::slower) return Question::speed;
  if (reason.ground >= Ground::computes_alike) return Question::quality;
  return has(checks.names(), reason.check) ? checks.named(reason.check).question : Question::works;
}

Card card_of(const CheckList& checks, const Report& report, const SideResult& side) {
  return CardMaker(checks, report, side).make();
}

const char* speed_scope(const Report& report, const std::string& side) {
  const bool has_open_cell = std::ranges::any_of(report.cells, [&](const Cell& it) {
    return it.side == side && (it.was_left || it.is_rough) && it.workload.context_needed > 0 &&
           it.verdict == CellVerdict::inconclusive;
  });
  return has_open_cell ? " on short prompts" : "";
}

const Cell* most_doubtful_cell(const Report& report, const std::string& side) {
  const auto cells = pointers_to(report.cells, [&](const Cell& it) {
    return it.side == side && it.must_be_decided() && it.interval_pct && it.delta_pct;
  });
  return cells.empty() ? nullptr : std::ranges::max(cells, {}, &Cell::worst_loss_pct);
}

}  // namespace bracket
