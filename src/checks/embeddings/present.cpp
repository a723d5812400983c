#include "checks/embeddings/comparison.hpp"
#include "checks/embeddings/embeddings.hpp"
#include "data/store/stored_as.hpp"

namespace bracket {

BRACKET_FIELDS(EmbeddingRow, model, side, workload, texts, old_size, size, old_norm, norm, cosine_similarity,
               neighbours_found_pct, score_difference, order_kept_pct, verdict)

namespace {

template <class Number>
Phrase shown(const char* format, std::optional<Number> value) {
  return {value ? fmt::format(fmt::runtime(format), *value) : ""};
}

template <class Number>
Phrase shown_change(const char* format, std::optional<Number> before, std::optional<Number> after) {
  const std::string old_text = shown(format, before).text;
  const std::string new_text = shown(format, after).text;
  return {old_text == new_text ? new_text : old_text + " -> " + new_text};
}

Table embedding_table(const Report& report, const std::vector<const EmbeddingRow*>& rows) {
  const bool reranks =
      std::ranges::any_of(rows, [](const EmbeddingRow* it) { return it->score_difference.has_value(); });
  const EmbeddingVerdict worst = std::ranges::max(mapped(rows, &EmbeddingRow::verdict));
  Table table{fmt::format("{}: {} of {} against {}: {}", rows[0]->model, reranks ? "scores" : "vectors",
                          rows[0]->side, report.sides[0].side, embedding_phrase(worst).text),
              {{"case"}, {"texts", true}}};
  append(table.columns,
         reranks ? std::vector<Column>{{"largest move", true}, {"order kept", true}}
                 : std::vector<Column>{
                       {"size", true}, {"norm", true}, {"lowest cosine", true}, {"neighbours found", true}});
  table.columns.push_back({"verdict"});
  // A ranking or a roster has the verdict beside each side.
  const bool has_overview = report.ranks || report.is_roster();
  table.is_detail = has_overview || worst <= EmbeddingVerdict::within_noise;
  table.keeps_title = !has_overview;
  for (const EmbeddingRow* it : rows) {
    auto& line = table.rows.emplace_back(
        std::vector<Phrase>{{it->workload}, {it->texts > 0 ? std::to_string(it->texts) : "failed"}});
    append(line,
           reranks ? std::vector{shown("{:.3g}", it->score_difference), shown("{:.0f}%", it->order_kept_pct)}
                   : std::vector{shown_change("{}", it->old_size, it->size),
                                 shown_change("{:.3f}", it->old_norm, it->norm),
                                 shown("{:.6f}", it->cosine_similarity),
                                 shown("{:.0f}%", it->neighbours_found_pct)});
    line.push_back(embedding_phrase(it->verdict));
  }
  return table;
}

}  // namespace

Phrase embedding_phrase(EmbeddingVerdict verdict) {
  return {verdict == EmbeddingVerdict::within_noise ? "within rounding" : name_of(verdict),
          verdict == EmbeddingVerdict::worse     ? Tone::bad
          : verdict == EmbeddingVerdict::changed ? Tone::unsure
                                                 : Tone::good};
}

Section present_embeddings(const Report& report) {
  const auto& rows = report.rows<EmbeddingRow>();
  Section section{.fields = {json_field(k_embeddings, rows)}};
  for (const auto& own : grouped(rows, [](const EmbeddingRow& it) { return std::tie(it.model, it.side); }))
    section.tables.push_back(embedding_table(report, own));
  for (const EmbeddingRow& it : rows) {
    const Subject of{it.model, it.side, it.workload};
    section.measure(of, "cosine_similarity", Unit::ratio, it.cosine_similarity);
    section.measure(of, "neighbours_found", Unit::percent, it.neighbours_found_pct);
    section.measure(of, "score_difference", Unit::ratio, it.score_difference);
    section.measure(of, "order_kept", Unit::percent, it.order_kept_pct);
  }
  return section;
}

}  // namespace bracket
