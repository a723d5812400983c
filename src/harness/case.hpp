#pragma once

#include <any>
#include <functional>
#include <map>
#include <memory>
#include <typeindex>

#include "harness/arm.hpp"
#include "harness/evidence.hpp"
#include "harness/run_view.hpp"

namespace bracket {

// A check says what to send, and states what it saw. engine/cases.cpp runs and stores its cases, and
// judge/cases.cpp compares them.

struct CheckContext;
struct Retrying;
class ScriptPlayer;

// What one try has shown.
struct Facts {
  Problem problem;
  std::any values;           // one struct of the check's, which its `stored.values` names
  std::optional<Sent> sent;  // to repeat a failure with
  bool is_last = false;      // the case's other tries would show nothing more
};

// What a case is handed for one try.
struct Attempt {
  CheckContext& context;
  Arm& arm;
  ScriptPlayer* player = nullptr;  // on the scripted model
  Variant variant = Variant::unstreamed;
  std::size_t number = 0;  // its place in the case's `tries`
  std::map<std::type_index, std::shared_ptr<void>> states;

  // What the check's cases share on this server. The first to ask for it makes it, as State(context, arm).
  template <class State>
  State& shared() {
    std::shared_ptr<void>& state = states[typeid(State)];
    if (!state) state = std::make_shared<State>(context, arm);
    return *static_cast<State*>(state.get());
  }
};

struct Case {
  std::string name;
  // Left out for a name that only the check's `compare` gives, so that --case knows it.
  std::function<Facts(Attempt& attempt)> run;
  double cost_s = 0;  // of all its tries on one side, roughly
  std::vector<Variant> tries = {Variant::unstreamed};
  Strings helpers;  // patterns for what --case must run with it; of its check, unless they name another
  bool is_scripted = false;  // it needs the scripted model, and not the user's
  bool suits_stand_in =
      false;  // it tests the server's code, and gets the user's model only for want of a stand-in
  bool is_always_run = false;  // the others rest on it, so --case and a retry run it too
  bool is_open = false;        // it goes on in the side's later launches; other cases are run once a side
  bool is_optional = false;    // many builds or models lack it, so only its loss counts
  bool informational = false;  // a difference is `changed`, and never a regression
  bool is_prefix = false;      // `name` begins many names, as "flag-" does, and --case takes any of them
  bool follows_long_prompt = false;  // it runs as soon as the arm has a `long_prompt`
  // So many of its tries are core cases: a pass needs them, so they come first, however short the time.
  std::size_t core_tries = 0;
  // For an open case whose tries stand by themselves, so that time may end it after any: the cost of each.
  std::vector<double> try_costs_s;

  bool is_divisible() const { return !try_costs_s.empty(); }
  double core_s() const;
};
using Cases = std::vector<Case>;

// What is known when a check lists its cases. It is asked before the run, for --case; after preflight, for
// the time that they will take; and on each server, again and again until it has nothing new.
struct Known {
  const CheckPlan& plan;
  std::optional<RunView> view;  // once preflight is over
  Pace pace;                    // all zero before that
  const Arm* arm = nullptr;     // the server that is about to get them
  const Retrying* retrying = nullptr;

  const Inputs& inputs() const { return *plan.inputs; }
};

// For cases that take about equally long.
void share_cost(Cases& cases, double total_s);

// Makes the case's tries, and hands them to `keep`. One that brings the server down has failed, and the
// server is started again. A case that is broken off gives none, unless it is divisible.
void try_case(const Case& test, Attempt& attempt, const std::function<void(Try)>& keep);

}  // namespace bracket
