#include "base/os/interrupt.hpp"
#include "checks/router/router.hpp"
#include "checks/router/routes.hpp"
#include "harness/costs.hpp"
#include "llama/gguf/header.hpp"

namespace bracket {
namespace {

class RouterTrial {
 public:
  RouterTrial(CheckContext& context, Arm& arm)
      : m_context(context),
        m_arm(arm),
        m_router(arm),
        m_at_first(m_router.models()),
        m_facts{mapped(m_at_first, &RoutedModel::name)} {
    m_facts.loads_on_demand = m_router.loads_by_itself();
    pick_models();
  }

  RouterTrial(const RouterTrial&) = delete;
  RouterTrial& operator=(const RouterTrial&) = delete;

  // A running router is the user's, and gets back the models that it had, also after an interrupt.
  ~RouterTrial() {
    try {
      if (m_arm.side->url && !m_facts.tried.empty()) put_back();
    } catch (const std::exception&) {
      return;  // it is beyond our help
    }
  }

  // Each step gives its problem, if it has one.
  using Step = std::string (RouterTrial::*)();

  Facts take(Step step) {
    const std::size_t incidents = m_arm.health.incidents.size();
    std::string problem = step == nullptr ? "" : (this->*step)();
    m_arm.health.incidents.resize(incidents);  // the case tells of them, and a wait for a load is none
    return {problem_of(std::move(problem)), m_facts};
  }

  // With no `facts`, all that there are.
  static std::vector<std::pair<const char*, Step>> steps_for(const RouterFacts* facts, bool is_local) {
    std::vector<std::pair<const char*, Step>> steps = {{"load", &RouterTrial::load},
                                                       {"answer", &RouterTrial::answer}};
    if (facts == nullptr || facts->tried.size() > 1)
      steps.emplace_back("switch", &RouterTrial::switch_models);
    append(steps, {{"at-once", &RouterTrial::ask_at_once}, {"unload", &RouterTrial::unload}});
    if (is_local) steps.emplace_back("stop", &RouterTrial::stop);
    return steps;
  }

 private:
  const std::string& first() const { return m_facts.tried.front(); }
  const std::string& second() const { return m_facts.tried.back(); }

  // Every model has its own row in the run, so two will do here, and the smallest load soonest.
  void pick_models() {
    const RouterFacts* baseline = router_facts(m_context.tries(m_context.view().baseline()));
    auto models = filtered(m_at_first, [&](const RoutedModel& it) {
      return it.chats && (baseline == nullptr || has(baseline->tried, it.name));
    });
    std::ranges::stable_sort(models, {}, [&](const RoutedModel& it) {
      std::error_code unknown;
      return std::pair(!has(m_context.check_plan().routed_models, it.name), fs::file_size(it.file, unknown));
    });
    // A model that cannot chat, or cannot load, would be the router's fault in every case.
    for (const RoutedModel& it : models) {
      if (m_facts.tried.size() < 2 && (baseline != nullptr || !is_for_vectors(it.file)))
        m_facts.tried.push_back(it.name);
    }
  }

  static bool is_for_vectors(const std::string& file) {
    try {
      return is_file(file) && read_model_header(file).embeds;
    } catch (const InputError&) {
      return true;
    }
  }

  // The first problem of these steps.
  static std::string in_turn(std::initializer_list<std::function<std::string()>> steps) {
    for (const auto& step : steps) {
      if (std::string problem = step(); !problem.empty()) return problem;
    }
    return "";
  }

  std::string unload_both() const {
    return in_turn({[&] { return m_router.unload(first()); }, [&] { return m_router.unload(second()); }});
  }

  std::string answer_of(const std::string& name) const {
    const auto model = std::ranges::find(m_at_first, name, &RoutedModel::name);
    return in_turn({[&] { return m_router.ask({name}); }, [&] { return m_router.check_file(*model); }});
  }

  std::string load() {
    return in_turn({[&] { return unload_both(); }, [&] { return m_router.load(first()); }});
  }

  std::string answer() { return answer_of(first()); }

  // A first load may read the file from the disk, so a quick one is timed again.
  std::string switch_models() {
    constexpr double k_quick_switch_s = 20;
    for (int round = 0; round < 2 && m_facts.switch_s.value_or(0) < k_quick_switch_s; ++round) {
      std::string problem =
          in_turn({[&] { return m_router.unload(second()); }, [&] { return answer_of(first()); }});
      const double start_s = m_context.clock();
      if (problem.empty()) problem = answer_of(second());
      if (!problem.empty()) return problem;
      m_facts.switch_s = std::min(m_facts.switch_s.value_or(HUGE_VAL), m_context.clock() - start_s);
    }
    return "";
  }

  // Where only one model may be loaded, requests that come while it loads can evict it, on any build.
  std::string ask_at_once() {
    if (!m_router.holds_several())
      return in_turn(
          {[&] { return m_router.load(first()); }, [&] { return m_router.ask(Strings(4, first())); }});
    return in_turn({[&] { return unload_both(); },
                    [&] {
                      return m_router.ask({first(), second(), first(), second()});
                    }});
  }

  // The processes that loading a model adds.
  std::string load_with_children(std::vector<Pid>& children) const {
    std::string problem = unload_both();
    const auto before = m_arm.server->family();
    if (problem.empty()) problem = m_router.load(first());
    children =
        filtered(m_arm.server->family(), [&](Pid it) { return m_arm.side->is_local() && !has(before, it); });
    return problem;
  }

  std::string unload() {
    constexpr double k_longest_exit_s = 10;
    std::vector<Pid> children;
    std::string problem =
        in_turn({[&] { return load_with_children(children); }, [&] { return m_router.unload(first()); }});
    const double end_s = m_context.clock() + k_longest_exit_s;
    while (problem.empty() && std::ranges::any_of(children, is_running_process) && !interrupted()) {
      if (m_context.clock() > end_s)
        return fmt::format("{} is unloaded, and its process still runs", first());
      pause_for(0.05);
    }
    return problem;
  }

  std::string stop() {
    std::vector<Pid> children;
    const auto& process = m_arm.server->process();
    if (std::string problem = load_with_children(children); !problem.empty()) return problem;
    if (children.empty() || !process) return fmt::format("no process of {} was seen", first());
    const auto orphans = process->orphans_after_stop(children, m_arm.limits.silence_s);
    m_context.restart(m_arm);
    if (!orphans) return "the router does not end on SIGTERM while a model is loaded";
    return *orphans == 0 ? ""
                         : fmt::format("the router has ended, and the process of {} still runs", first());
  }

  void put_back() const {
    for (const RoutedModel& it : m_at_first) {
      if (!it.is_loaded() && has(m_facts.tried, it.name)) m_router.unload(it.name);
    }
    for (const RoutedModel& it : m_at_first) {
      if (it.is_loaded()) m_router.load(it.name);
    }
  }

  CheckContext& m_context;
  Arm& m_arm;
  RouterClient m_router;
  std::vector<RoutedModel> m_at_first;
  RouterFacts m_facts;
};

// It loads a model about eight times, and picks the smallest.
double router_cost_s(const Run& run, const std::string& model) {
  double least_s = HUGE_VAL;
  for (const Model& it : run.plan().models) {
    if (it.label != model) least_s = std::min(least_s, load_s(run, run.plan().baseline().label, it.label));
  }
  return 8 * (std::isfinite(least_s) ? least_s : 1);
}

}  // namespace

const RouterFacts* router_facts(const Tries& tries) {
  const auto last =
      std::find_if(tries.rbegin(), tries.rend(), [](const Try* it) { return it->values.has_value(); });
  return last == tries.rend() ? nullptr : &(*last)->get<RouterFacts>();
}

Cases router_cases(const Known& known) {
  const auto taking = [](RouterTrial::Step step) {
    return [step](Attempt& it) { return it.shared<RouterTrial>().take(step); };
  };
  const Arm* arm = known.arm;
  if (arm != nullptr && !arm->props.is_router) return {};
  Cases cases = {{.name = k_list_case, .run = taking(nullptr), .is_always_run = true},
                 {.name = "on-demand", .helpers = {k_list_case}},
                 {.name = "switch-time", .helpers = {"switch"}}};
  // The list shows what else can be tried.
  const RouterFacts* facts =
      arm == nullptr ? nullptr : router_facts(known.view->tries(arm->label(), k_router));
  if (arm != nullptr && (facts == nullptr || facts->tried.empty())) return cases;
  for (const auto& [name, step] : RouterTrial::steps_for(facts, arm == nullptr || arm->side->is_local()))
    cases.push_back({name, taking(step)});
  if (known.view) share_cost(cases, router_cost_s(known.view->run, known.view->model));
  return cases;
}

}  // namespace bracket
