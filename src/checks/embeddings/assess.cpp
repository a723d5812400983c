#include "checks/embeddings/cases.hpp"
#include "checks/embeddings/comparison.hpp"
#include "checks/embeddings/embeddings.hpp"

namespace bracket {
namespace {

const Embedded* find_embedded(const Assessment& assessment, const std::string& side,
                              const std::string& name) {
  const auto all = assessment.records<Embedded>(side);
  const auto* found = find_or_null(all, [&](const Embedded* it) { return it->name == name; });
  return found == nullptr ? nullptr : *found;
}

// One candidate, or the only side.
class EmbeddingJudge {
 public:
  EmbeddingJudge(const Assessment& assessment, const std::string& side, EmbedderOutput output)
      : m_assessment(assessment), m_side(side), m_output(output) {
    if (const Embedded* documents = find_embedded(assessment, assessment.baseline(), k_documents_case))
      m_documents = documents->vectors;
    if (!m_documents.empty())
      m_spread =
          output == EmbedderOutput::score ? spread_of_scores(m_documents) : spread_of_vectors(m_documents);
  }

  void judge(const EmbeddingCase& test) {
    const Embedded* before = find_embedded(m_assessment, m_assessment.baseline(), test.name);
    const Embedded* after = find_embedded(m_assessment, m_side, test.name);
    if (before == nullptr || after == nullptr) return;
    CaseResult result = m_assessment.new_case(
        m_side, test.name, m_assessment.change_of(before->error.empty(), after->error.empty()), after->error);
    result.harm = Harm::answer;
    if (!before->error.empty() || !after->error.empty())
      weigh_refusal(result, test);
    else if (!m_assessment.compares() && test.name == k_documents_case && m_spread == 0)
      result = m_assessment.new_case(m_side, test.name, Change::fail, "all texts get the same result");
    else if (m_assessment.compares())
      compare(result, before->vectors, after->vectors);
    else if (test.repeats_batch && m_spread > 0)
      compare_with_batch(result, after->vectors);
    if (result.change == Change::regressed || result.change == Change::fail)
      result.failure = failure_of(
          m_assessment.run, after->launch, Variant::unstreamed,
          {Outcome::differs, "the reply",
           m_assessment.compares() ? "what the baseline gives" : "a result for each text", result.detail},
          after->evidence);
    if (result.change != Change::regressed) return m_assessment.add(std::move(result));
    if (after->error.empty()) {
      add_moved(std::move(result));
    } else {
      m_rows.push_back({.model = m_assessment.model,
                        .side = m_side,
                        .workload = test.name,
                        .verdict = EmbeddingVerdict::worse,
                        .detail = after->error});
      m_assessment.add(std::move(result));
    }
    if (const CaseResult& weighed = m_assessment.report.cases.back(); weighed.is_stray && !weighed.blocks)
      m_rows.back().verdict = EmbeddingVerdict::changed;
  }

  void sum_up() const {
    if (m_rows.empty()) return;
    const EmbeddingRow& worst = *std::ranges::max_element(m_rows, {}, &EmbeddingRow::verdict);
    const Phrase phrase = embedding_phrase(worst.verdict);
    const char* what = m_output == EmbedderOutput::score ? "scores" : "vectors";
    const bool has_moved = worst.verdict >= EmbeddingVerdict::changed;
    m_assessment.add_brief(m_side, phrase, has_moved ? fmt::format("its {} have moved", what) : "");
    if (worst.verdict == EmbeddingVerdict::changed)
      m_assessment.add_reason(m_side, Effect::caveat, "its {} have moved: in case {}, {}", what,
                              worst.workload, worst.detail);
    if (!has_moved)
      m_assessment.add_reason(m_side, Effect::remark, fmt::format("its {} are {}", what, phrase.text));
    for (const EmbeddingRow& row : m_rows) m_assessment.report.add_row(row);
  }

 private:
  void add_moved(CaseResult result) const {
    result.blocks = true;
    result.summary = result.detail;
    m_assessment.add(
        result, fmt::format("{}: in case {}, {}",
                            m_output == EmbedderOutput::score ? "it scores documents differently"
                                                              : "its vectors do not fit an index that " +
                                                                    m_assessment.baseline() + " has made",
                            result.name, result.detail));
  }

  static void weigh_refusal(CaseResult& result, const EmbeddingCase& test) {
    if (!test.may_be_refused || result.change == Change::fixed) return;
    if (result.change == Change::regressed && test.name != "empty") return;
    result.is_notable = result.change == Change::regressed;
    result.is_optional = true;
    result.change = result.is_notable ? Change::changed : Change::not_testable;
  }

  EmbeddingRow row_for(const Vectors& before, const Vectors& after) const {
    return (m_output == EmbedderOutput::score ? compare_scores : compare_vectors)(before, after, m_spread);
  }

  // A lone side can only be held against itself.
  void compare_with_batch(CaseResult& result, const Vectors& vectors) const {
    const EmbeddingRow row =
        row_for({m_documents.begin(), m_documents.begin() + std::ssize(vectors)}, vectors);
    if (row.verdict != EmbeddingVerdict::worse) return;
    result.change = Change::fail;
    result.detail = replace_all(row.detail, "the baseline", "the batch");
  }

  void compare(CaseResult& result, const Vectors& before, const Vectors& after) {
    if (m_spread == 0 || before.size() != after.size()) {
      result.change = Change::not_testable;
      result.detail = fmt::format("{} does not tell the texts of case {} apart", m_assessment.baseline(),
                                  k_documents_case);
      return;
    }
    EmbeddingRow row = row_for(before, after);
    if (result.name == k_queries_case) add_neighbours(row, m_documents, before, after);
    if (result.name == k_documents_case && m_output == EmbedderOutput::score)
      add_order(row, before, after, document_count());
    row.model = m_assessment.model;
    row.side = m_side;
    row.workload = result.name;
    row.detail = replace_all(row.detail, "the baseline", m_assessment.baseline());
    result.change = row.verdict == EmbeddingVerdict::worse     ? Change::regressed
                    : row.verdict == EmbeddingVerdict::changed ? Change::changed
                                                               : Change::both_pass;
    result.detail = row.verdict == EmbeddingVerdict::identical ? "identical" : row.detail;
    m_rows.push_back(std::move(row));
  }

  const Assessment& m_assessment;
  const std::string& m_side;
  EmbedderOutput m_output;
  Vectors m_documents;  // the baseline's
  double m_spread = 0;
  std::vector<EmbeddingRow> m_rows;
};

}  // namespace

void assess_embeddings(const Assessment& assessment) {
  const auto* info = assessment.first<EmbedderInfo>(assessment.baseline());
  if (info == nullptr) return;
  for (const auto& side : assessment.judged_sides()) {
    EmbeddingJudge judge(assessment, side, info->output);
    for (const EmbeddingCase& test : embedding_cases(info->output, info->context)) judge.judge(test);
    judge.sum_up();
  }
}

}  // namespace bracket
