#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/by_type.hpp"
#include "base/lists.hpp"
#include "data/workload.hpp"
#include "llama/command_line/command.hpp"

namespace bracket {

// The longest waits for a server.
struct Limits {
  double silence_s = 60;
  double load_s = 600;
  std::optional<double> prefill_s;  // by default it follows from the measured rate
};

// What some checks ask of a run, all taken together.
struct Needs {
  bool users_model = false;
  bool scripted_model = false;
  bool llama_server = false;  // otherwise any OpenAI-compatible server will do
  bool timed_arms = false;
  bool cases = false;          // some check runs once a side
  bool planted_codes = false;  // timed prompts hold codes, and ask for them back
  bool stand_in = false;
};

// What --case leaves of a model's checks. Its patterns are like those of --accept.
struct CaseChoice {
  Strings patterns;  // none for every case
  Strings helpers;   // what must run for those to be judged
  bool spares_users_model = false;
  bool spares_scripted_model = false;

  Needs narrowed(Needs needs) const {
    if (spares_users_model) needs.users_model = needs.cases = needs.stand_in = false;
    if (spares_scripted_model) needs.scripted_model = false;
    return needs;
  }
};

// An option that a check reads, as the user gave it, but with its paths absolute.
struct GivenOption {
  std::string key;
  Strings values;
};

struct Inputs;

// What is done with one model.
struct CheckPlan {
  Strings list;  // in the order that they run; CheckList::choose sets it, and `needs`
  Needs needs;
  bool given = false;            // the user named them
  bool may_go_untested = false;  // it was a quick probe that named them
  bool embeds = false;           // the model gives vectors or ranks, and is never asked to chat
  bool routes = false;           // it stands for a router itself, which has no model of its own to chat with
  Strings routed_models;         // those of the router that the user has picked
  int unsent_requests = 0;       // of the user's scenarios, since no check of the list sends any
  Strings scenarios;             // none means those that are shipped
  std::string chat_template_file;  // for the scripted model
  std::string extra_body;          // a JSON object whose fields go into every request
  std::optional<int> max_tokens;   // taken out of that, since few requests may obey it
  CaseChoice cases;
  std::vector<GivenOption> options;      // for the probe that a sweep writes
  ByType settings;                       // each check's own
  std::shared_ptr<const Inputs> inputs;  // what the user's files hold; null in a run that is only read

  bool includes(std::string_view check) const { return has(list, check); }
  // With no check at all, the run is a preflight of the user's model on llama-server.
  bool loads_model() const { return needs.users_model || list.empty(); }
  bool takes_any_server() const { return !needs.llama_server && !list.empty(); }
};

struct Model {
  std::string label;
  std::string path;  // for a URL side, the name to ask for; empty when every side brings its own
  CheckPlan checks;
  std::vector<Side> sides;   // where they differ from the plan's for this model; the labels are the same
  bool is_imported = false;  // from another program's file, so a fault of its own only leaves it out
};

// An entry of a roster that is not run.
struct LeftOut {
  std::string model;
  std::string reason;
  bool is_foreign = false;  // llama-server does not serve it, so nothing has gone untested

  std::string note() const { return "skipped " + model + ": " + reason; }
};

// Everything that a run will do, validated.
struct Plan {
  std::vector<Side> sides;  // as they serve the first model; the first is the baseline
  std::vector<Model> models;
  std::optional<int> brackets;
  double budget_s = 1200;
  bool budget_stretches = false;  // it is the default, which grows for a model that is slow to load
  bool budget_is_limit = false;   // the run ends within it, whatever is then left undone
  bool seeks_cures = false;       // new is tried with the defaults of old on what it has broken
  double margin_pct = 2;
  bool interleave = false;
  bool interleaves_if_noisy = false;  // the user has said neither yes nor no
  bool is_quick = false;              // a first look, which never gives a full pass
  bool ranks = false;                 // a sweep, which looks for the best side and gates nothing
  double cooldown_s = 0;
  Limits limits;
  std::uint64_t seed = 0;
  std::string ca_file;
  bool insecure = false;
  Strings accepted;  // patterns for the cases whose change the user knows of
  Strings skipped;   // what was left out of a roster or a probe, and why
  std::vector<LeftOut> left_out;
  Strings warnings;                    // about what was typed
  std::vector<Batch> batches;          // if any, these are timed as they stand, and nothing is fitted
  mutable std::size_t last_asked = 0;  // a roster's models are asked for one at a time, over and over

  void leave_out(LeftOut entry) {
    skipped.push_back(entry.note());
    left_out.push_back(std::move(entry));
  }
  // Some of its own models, at least one.
  void keep_only(std::vector<Model> kept) {
    for (Model& it : kept) it.sides = sides_for(it);
    sides = kept.at(0).sides;
    for (Model& it : kept) {
      if (it.sides == sides) it.sides.clear();
    }
    models = std::move(kept);
  }
  bool compares() const { return sides.size() > 1; }
  const Side& baseline() const { return sides.front(); }
  // The sides that get a verdict: the candidates, or the only side.
  Strings judged_sides() const { return mapped(std::span(sides).subspan(compares() ? 1 : 0), &Side::label); }
  const std::vector<Side>& sides_for(const Model& it) const { return it.sides.empty() ? sides : it.sides; }
  const Model& model(std::string_view label) const {
    if (last_asked >= models.size() || models[last_asked].label != label)
      last_asked = static_cast<std::size_t>(&labelled(models, label) - models.data());
    return models[last_asked];
  }
  const CheckPlan& checks(std::string_view model_label) const { return model(model_label).checks; }
  const Side& side(std::string_view label, const Model& it) const { return labelled(sides_for(it), label); }

 private:
  template <class Item>
  static const Item& labelled(const std::vector<Item>& items, std::string_view label) {
    for (const Item& item : items) {
      if (item.label == label) return item;
    }
    throw std::invalid_argument("the plan has nothing labelled " + std::string(label));
  }
};

// The file, or for a URL the name, that `side` serves for `model`. Empty when its flags choose it.
inline const std::string& served_model(const Side& side, const Model& model) {
  return side.own_model.empty() ? model.path : side.own_model;
}

}  // namespace bracket
