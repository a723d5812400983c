#pragma once

#include "data/reason.hpp"

// A law needs no expected answer, and counts only where it holds on old and breaks on new.
namespace bracket::fuzz {

// The gravest first, and a cause ahead of its effects. docs/fuzz.md explains each.
BRACKET_NAMED_ENUM(Law, alive, no_error, framing, allows, forbids, refused, reaches, sees, intact, in_order,
                   one_bos, chat_tokens, prompt_tokens, same_in_apis, round_trip, natural, said, end_token,
                   limit, counts, choices, stream, probabilities, same_answer, reuse, shift, seed, sampler,
                   effect, no_effect, no_leak, cache,
                   // These are told, and do not fail a side.
                   accepted, cache_after_edit, same_prompt, same_tokens, same_candidates);

// "stream.content" for a law that is kept apart for each part of a reply, so that one which both sides break
// does not hide another.
std::string law_name(Law law, std::string_view part = "");
std::optional<Law> law_named(std::string_view name);

inline bool fails_a_side(Law law) {
  return law < Law::accepted;
}

// Of these, a side has only a value, which is held against the other's.
inline bool compares_values(Law law) {
  return law >= Law::same_prompt;
}

// What a law is about, and so how a breach of it is shown.
enum class Subject { reply, reply_text, prompt, prompt_text };

struct Meaning {
  const char* text;  // "%" stands for the part
  Harm harm;
  Subject subject = Subject::reply;
  bool ends_case = false;  // once it is broken, the case's other laws go untested

  // The expected and the received value are then shown where they differ.
  bool compares_texts() const { return subject == Subject::reply_text || subject == Subject::prompt_text; }
  bool is_about_prompt() const { return subject == Subject::prompt || subject == Subject::prompt_text; }
};
const Meaning& meaning_of(Law law);

// What it means that the law is broken, as "the reply's content differs when it is streamed".
std::string breach_text(std::string_view name);

// What one case has shown of one law on one side. A law that it could not test is left out.
struct Observed {
  std::string law;
  bool holds = true;
  std::string expected;
  std::string received;
  std::string basis;           // if the sides differ in this, the law says nothing
  std::vector<double> scores;  // for `natural`: the log probability of each reply
  std::size_t requests = 0;    // so many of the case's requests had been sent
  std::string speech;          // what the scripted model was told to write
};
using Seen = std::vector<Observed>;

const Observed* observed(const Seen& seen, std::string_view law);
// Whether the law holds on the one side and not on the other, or gives another value there.
bool is_worse(const Observed* before, const Observed* after);
// The laws for which that is so, the gravest first.
Strings worse_laws(const Seen& before, const Seen& after);

}  // namespace bracket::fuzz
