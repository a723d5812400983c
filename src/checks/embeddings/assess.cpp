#include "checks/embeddings/comparison.hpp"
#include "checks/embeddings/embeddings.hpp"
#include "checks/embeddings/requests.hpp"

namespace bracket {
namespace {

// Rules on the cases of one candidate, or of the only side, and keeps their rows.
class EmbeddingJudge {
 public:
  EmbeddingJudge(const Comparison& comparison, const EmbedderInfo& info)
      : m_comparison(comparison),
        m_gives_scores(info.output == EmbedderOutput::score),
        m_tests(embedding_cases(info.output, info.context)) {
    if (const Tries documents = tries_named(comparison.before, k_documents_case); !documents.empty())
      m_documents = documents[0]->get<Embedded>().vectors;
    if (!m_documents.empty()) m_spread = (m_gives_scores ? spread_of_scores : spread_of_vectors)(m_documents);
  }

  Rulings judge() {
    return each_case(m_comparison, [&](const Comparison& /*same*/, const CasePair& pair) {
      const auto* test = find_or_null(m_tests, [&](const EmbeddingCase& it) { return it.name == pair.name; });
      if (test == nullptr) return Rulings();
      Ruling ruling = rule(*test, *pair.before[0], *pair.after[0]);
      ruling.harm = Harm::answer;
      const char* expected = m_comparison.compares() ? "what the baseline gives" : "a result for each text";
      if (is_blocking(ruling.change))
        ruling.failure = failure_of(m_comparison.run, *pair.after[0],
                                    {Outcome::differs, "the reply", expected, ruling.detail});
      return Rulings{ruling};
    });
  }

  const std::vector<EmbeddingRow>& rows() const { return m_rows; }

 private:
  Ruling rule(const EmbeddingCase& test, const Try& before, const Try& after) {
    if (before.has_failed() || after.has_failed()) return rule_refusal(test, before, after);
    const Vectors& vectors = after.get<Embedded>().vectors;
    if (m_comparison.compares()) return rule_vectors(test.name, before.get<Embedded>().vectors, vectors);
    if (test.name == k_documents_case && m_spread == 0)
      return {Change::fail, "all texts get the same result"};
    if (!test.repeats_batch || m_spread == 0) return {Change::pass};
    // A lone side can only be held against itself.
    const EmbeddingRow row =
        row_for({m_documents.begin(), m_documents.begin() + std::ssize(vectors)}, vectors);
    if (row.verdict != EmbeddingVerdict::worse) return {Change::pass};
    return {Change::fail, "against the same texts in a batch, " + row.detail};
  }

  Ruling rule_refusal(const EmbeddingCase& test, const Try& before, const Try& after) {
    Ruling ruling{m_comparison.change_of(!before.has_failed(), !after.has_failed()), after.problem.received};
    const bool is_lost = ruling.change == Change::regressed;
    if (test.may_be_refused && ruling.change != Change::fixed && (!is_lost || test.name == "empty")) {
      ruling.change = is_lost ? Change::changed : Change::not_testable;
      ruling.is_notable = is_lost;
      ruling.is_optional = true;
    } else if (is_lost) {
      add_row(test.name, {.verdict = EmbeddingVerdict::worse, .detail = ruling.detail});
    }
    return ruling;
  }

  Ruling rule_vectors(const std::string& name, const Vectors& before, const Vectors& after) {
    const std::string& baseline = m_comparison.baseline();
    if (m_spread == 0 || before.size() != after.size())
      return {Change::not_testable,
              fmt::format("{} does not tell the texts of case {} apart", baseline, k_documents_case)};
    EmbeddingRow row = row_for(before, after);
    if (name == k_queries_case) add_neighbours(row, m_documents, before, after);
    if (name == k_documents_case && m_gives_scores) add_order(row, before, after, document_count());

    add_row(name, row);
    if (row.verdict == EmbeddingVerdict::identical) return {Change::both_pass, "identical"};
    if (row.verdict != EmbeddingVerdict::worse)
      return {row.verdict == EmbeddingVerdict::changed ? Change::changed : Change::both_pass, row.detail};
    const std::string harm = m_gives_scores
                                 ? "it scores documents differently"
                                 : "its vectors do not fit an index that " + baseline + " has made";
    return {.change = Change::regressed,
            .detail = row.detail,
            .headline = fmt::format("{}: in case {}, {}", harm, name, row.detail)};
  }

  EmbeddingRow row_for(const Vectors& before, const Vectors& after) const {
    return (m_gives_scores ? compare_scores : compare_vectors)(before, after, m_spread);
  }

  void add_row(const std::string& name, EmbeddingRow row) {
    row.model = m_comparison.model;
    row.side = m_comparison.side;
    row.workload = name;
    m_rows.push_back(std::move(row));
  }

  const Comparison& m_comparison;
  bool m_gives_scores;
  std::vector<EmbeddingCase> m_tests;
  Vectors m_documents;  // the baseline's
  double m_spread = 0;
  std::vector<EmbeddingRow> m_rows;
};

void sum_up(const Assessment& assessment, const std::string& side, std::vector<EmbeddingRow> rows,
            const char* what) {
  if (rows.empty()) return;
  for (EmbeddingRow& row : rows) {
    const CaseResult* weighed = assessment.find_case(side, k_embeddings, row.workload);
    if (weighed != nullptr && weighed->is_unconfirmed && !weighed->blocks)
      row.verdict = EmbeddingVerdict::changed;
    assessment.report.add_row(row);
  }
  const EmbeddingRow& worst = *std::ranges::max_element(rows, {}, &EmbeddingRow::verdict);
  const Phrase phrase = embedding_phrase(worst.verdict);
  const bool has_moved = worst.verdict >= EmbeddingVerdict::changed;
  assessment.add_brief(side, phrase, has_moved ? fmt::format("its {} have moved", what) : "");
  if (worst.verdict == EmbeddingVerdict::changed)
    assessment.add_reason(side, Effect::caveat, Ground::computes_differently,
                          "its {} have moved: in case {}, {}", what, worst.workload, worst.detail);
  if (!has_moved)
    assessment.add_reason(side, Effect::remark, Ground::computes_alike, "its {} are {}", what, phrase.text);
}

}  // namespace

Rulings compare_embeddings(const Comparison& comparison) {
  const auto* info = comparison.first<EmbedderInfo>(comparison.baseline());
  return info == nullptr ? Rulings() : EmbeddingJudge(comparison, *info).judge();
}

void assess_embeddings(const Assessment& assessment) {
  const auto* info = assessment.first<EmbedderInfo>(assessment.baseline());
  if (info == nullptr) return;
  for (const auto& side : assessment.judged_sides()) {
    const Comparison comparison = comparison_of(assessment, k_embeddings, side);
    EmbeddingJudge judge(comparison, *info);
    judge.judge();
    sum_up(assessment, side, judge.rows(), info->output == EmbedderOutput::score ? "scores" : "vectors");
  }
}

}  // namespace bracket
