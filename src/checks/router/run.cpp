#include "base/os/interrupt.hpp"
#include "checks/router/router.hpp"
#include "checks/router/routes.hpp"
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
        m_facts{arm.launch, mapped(m_at_first, &RoutedModel::name)} {
    m_facts.loads_on_demand = m_router.loads_by_itself();
    pick_models();
  }

  void run() {
    const bool is_ours = m_arm.side->is_local();
    if (!m_facts.tried.empty()) {
      try_case("load", &RouterTrial::load);
      try_case("answer", &RouterTrial::answer);
      if (m_facts.tried.size() > 1) try_case("switch", &RouterTrial::switch_models);
      try_case("at-once", &RouterTrial::ask_at_once);
      try_case("unload", &RouterTrial::unload);
      if (is_ours) try_case("stop", &RouterTrial::stop);
      if (m_arm.side->url) put_back();
    }
    m_context.record(m_facts);
  }

 private:
  const std::string& first() const { return m_facts.tried.front(); }
  const std::string& second() const { return m_facts.tried.back(); }

  // Every model has its own row in the run, so two will do here, and the smallest load soonest.
  void pick_models() {
    const auto* baseline =
        first_record<RouterFacts>(m_context.run(), m_context.plan().baseline().label, m_context.model.label);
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

  void try_case(const char* name, std::string (RouterTrial::*work)()) {
    if (!m_context.all_up() || !m_context.wants(name)) return;
    m_context.begin_case(m_arm, name);
    const double start_s = m_context.clock();
    const std::size_t incidents = m_arm.health.incidents.size();
    std::string problem = (this->*work)();
    m_arm.health.incidents.resize(incidents);  // the case tells of them, and a wait for a load is none
    if (m_arm.has_crashed()) problem = "the server " + m_arm.detail;
    m_context.revive(m_arm, name);
    m_context.record(Observation{.launch = m_arm.launch,
                                 .check = k_router,
                                 .name = name,
                                 .outcome = problem.empty() ? CaseOutcome::works : CaseOutcome::fails,
                                 .problem = problem,
                                 .cost_s = m_context.clock() - start_s});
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

  // A running router is the user's, and gets back the models that it had.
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

}  // namespace

void run_router(CheckContext& context) {
  for (Arm& arm : context.arms) {
    if (arm.props.is_router && context.is_due<RouterFacts>(arm)) RouterTrial(context, arm).run();
  }
}

}  // namespace bracket
