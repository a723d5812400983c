#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// The settings that flags and probe files share, as typed. One table names them for both.
namespace bracket {

struct OptionValue {
  std::vector<std::string> values;  // none when it was not given; a switch is "true" or "false"
  std::string source;               // for messages: "-p", or "sweep.yaml:3: n-prompt"

  explicit operator bool() const { return !values.empty(); }
  const std::string& text() const { return values.back(); }
  bool is_on() const { return !values.empty() && text() == "true"; }
};

struct Settings {
  OptionValue checks;
  OptionValue prompt_tokens;
  OptionValue generated_tokens;
  OptionValue depths;
  OptionValue repetitions;
  OptionValue spec_context;
  OptionValue concurrency;
  OptionValue rate;
  OptionValue arrivals;
  OptionValue duration;
  OptionValue requests;
  OptionValue warm_up;
  OptionValue drain;
  OptionValue shared_prefix;
  OptionValue replay;
  OptionValue goodput;
  OptionValue deep_recall;
  OptionValue memory_growth;
  OptionValue max_ram;
  OptionValue max_vram;
  OptionValue max_growth;
  OptionValue max_ready;
  OptionValue accept;
  OptionValue verbose;
  OptionValue corpus;
  OptionValue scenarios;
  OptionValue tool_tries;
  OptionValue chat_template_file;
  OptionValue no_think;
  OptionValue extra_body;
  OptionValue budget;
  OptionValue seed;
  OptionValue brackets;
  OptionValue margin;
  OptionValue cooldown;
  OptionValue interleave;
  OptionValue rank;
  OptionValue timeout;
  OptionValue load_timeout;
  OptionValue prefill_timeout;
  OptionValue api_key;
  OptionValue api_key_file;
  OptionValue ca_file;
  OptionValue insecure;
  OptionValue llama_swap;
  OptionValue models_preset;
  OptionValue only;
  OptionValue format;
  OptionValue out;
  OptionValue results;
  OptionValue keep;
  OptionValue quiet;
  OptionValue skip_unchanged;
  OptionValue before;
  OptionValue after;
  OptionValue hook;
  OptionValue webhook;
  OptionValue lock;
  OptionValue no_lock;
  OptionValue lock_wait;
};

struct Setting {
  enum class Shape { text, list, path, paths, json, command, on_off };
  // Which commands take it: doctor the first, check the first three. Only what is about a model can be given
  // model by model.
  enum class Scope { serving, measuring, model, comparing };

  OptionValue Settings::*field;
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
