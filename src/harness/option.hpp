#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/lists.hpp"
#include "base/text.hpp"

namespace bracket {

enum class OptionKind { text, list, path, paths, json, command, on_off };

// Which commands take an option.
enum class OptionScope {
  serving,    // all that talk to a server, `doctor` too
  measuring,  // all that measure
  model,      // the same, and a probe can give it for each model
  comparing,  // only those with two sides or more
  probe       // none: it is a key of a probe, and no flag
};

// A flag, and the key of the same name in a probe.
struct Option {
  std::string_view key;  // without the two dashes
  std::string_view value_name;
  std::string_view help;
  OptionKind kind = OptionKind::text;
  OptionScope scope = OptionScope::model;
  std::string_view short_flag;
  std::string_view replaces;  // keys, with commas between: given as a flag, it takes their place in a probe
};

// An option's value as it was typed.
struct OptionValue {
  Strings values;      // none when it was not given; a switch is "true" or "false"
  std::string source;  // for messages: "-p", or "sweep.yaml:3: n-prompt"

  explicit operator bool() const { return !values.empty(); }
  const std::string& text() const { return values.back(); }
  bool is_on() const { return !values.empty() && text() == "true"; }

  // Each gives nothing when it was not given, and throws InputError for a value that will not do.
  std::optional<int> count(int least, int most) const;
  std::optional<int> tokens(int least) const;
  std::optional<std::vector<int>> token_list(int least) const;
  std::optional<double> seconds() const;
  std::optional<double> mib() const;
  std::optional<double> percent() const;  // "5" or "5%"; nothing when it is neither, and never throws
  Strings items() const;                  // of lists with commas
  std::string path() const;               // absolute, or empty
};

// Throws InputError when both are given.
void refuse_together(const OptionValue& one, const OptionValue& other, const std::string& why = "");

// The values that flags or a probe give.
class Settings {
 public:
  const OptionValue& operator[](const Option& option) const;
  OptionValue& operator[](const Option& option);

  // These, with all that `higher` gives in their place.
  Settings overridden_by(const Settings& higher) const;

 private:
  std::map<std::string, std::pair<Option, OptionValue>, std::less<>> m_values;
};

// The options that several checks read. plan/options.hpp has those that none does.
namespace option {

using enum OptionKind;
using enum OptionScope;

inline constexpr Option k_prompt_tokens{"n-prompt", "LIST", "Prompt tokens (1k,32k, shrunk to fit)",
                                        list,       model,  "-p"};
inline constexpr Option k_generated_tokens{"n-gen", "N", "Generated tokens (256)", text, model, "-n"};
inline constexpr Option k_depths{"n-depth",          "LIST", "Tokens already in the context (0)", list,
                                 OptionScope::model, "-d"};
inline constexpr Option k_repetitions{
    "repetitions", "N", "Requests per workload and launch (3, then as pays best)", text, model, "-r"};
inline constexpr Option k_corpus{"corpus", "FILE",
                                 "Take the prompts, and the text that quality scores, from this file", path};
inline constexpr Option k_scenarios{
    "scenarios", "PATH",
    "Tool-call cases, tasks and requests: a file, a folder or a shipped name; may be repeated", paths};
inline constexpr Option k_interleave{
    "interleave", "",
    "Keep two sides loaded and alternate short requests (default once brackets prove too noisy)", on_off,
    comparing};
inline constexpr Option k_quick{"quick", "", "A first look, which never gives a full pass", on_off, probe};

}  // namespace option

}  // namespace bracket
