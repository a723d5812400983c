#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// The settings that flags and probe files share, as typed. One table names them for both.
namespace bracket {

struct Given {
  std::vector<std::string> values;  // none when it was not given; a switch is "true" or "false"
  std::string source;               // for messages: "-p", or "sweep.yaml:3: n-prompt"

  explicit operator bool() const { return !values.empty(); }
  const std::string& text() const { return values.back(); }
  bool is_on() const { return !values.empty() && text() == "true"; }
};

struct Settings {
  Given checks;
  Given prompt_tokens;
  Given generated_tokens;
  Given depths;
  Given repetitions;
  Given spec_context;
  Given concurrency;
  Given rate;
  Given arrivals;
  Given duration;
  Given requests;
  Given warm_up;
  Given drain;
  Given shared_prefix;
  Given replay;
  Given goodput;
  Given deep_recall;
  Given memory_growth;
  Given max_ram;
  Given max_vram;
  Given max_growth;
  Given max_ready;
  Given accept;
  Given verbose;
  Given corpus;
  Given scenarios;
  Given tool_tries;
  Given chat_template_file;
  Given no_think;
  Given extra_body;
  Given budget;
  Given seed;
  Given brackets;
  Given margin;
  Given cooldown;
  Given interleave;
  Given rank;
  Given timeout;
  Given load_timeout;
  Given prefill_timeout;
  Given api_key;
  Given api_key_file;
  Given ca_file;
  Given insecure;
  Given llama_swap;
  Given models_preset;
  Given only;
  Given format;
  Given out;
  Given results;
  Given keep;
  Given quiet;
  Given skip_unchanged;
  Given before;
  Given after;
  Given hook;
  Given webhook;
  Given lock;
  Given no_lock;
  Given lock_wait;
};

struct Setting {
  enum class Shape { text, list, path, paths, json, command, on_off };
  // Which commands take it: doctor the first, check the first three. Only what is about a model can be given
  // model by model.
  enum class Scope { serving, measuring, model, comparing };

  Given Settings::*field;
  std::string_view key;  // in a probe; after two dashes, the flag
  std::string_view short_flag;
  std::string_view value_name;
  Shape shape;
  Scope scope;
  std::string_view help;
};

std::span<const Setting> all_settings();

// `lower`, with all that `higher` gives in its place.
Settings overridden(Settings lower, const Settings& higher);

}  // namespace bracket
