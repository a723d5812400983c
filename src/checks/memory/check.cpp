#include "checks/memory/memory.hpp"
#include "data/store/stored_as.hpp"
#include "harness/budget.hpp"
#include "harness/exchange.hpp"
#include "harness/filler.hpp"

namespace bracket {

BRACKET_FIELDS(MemorySettings, growth_prompts, most_ram_mib, most_vram_mib, most_growth_mib, most_ready_s,
               fills_context, soaks)
BRACKET_FIELDS(Growth, prompts, ram_mib, vram_mib)

namespace {

constexpr Option k_memory_growth{"memory-growth", "N", "Watch memory over N distinct prompts"};
constexpr Option k_max_ram{"max-ram", "SIZE", "Fail a side whose peak RAM is over this, like 24G"};
constexpr Option k_max_vram{"max-vram", "SIZE", "The same for VRAM"};
constexpr Option k_max_growth{"max-growth", "SIZE", "The same for growth, of either"};
constexpr Option k_max_ready{"max-ready", "T", "The same for the time to ready"};
constexpr Option k_fill_context{"fill-context", "", "Fill the whole context once on new", OptionKind::on_off,
                                OptionScope::probe};
constexpr Option k_soak{"soak", "", "Spend spare time on looking for a leak", OptionKind::on_off,
                        OptionScope::probe};

// The worst that any launch of the side showed, but for the time, which is the median.
struct MemoryResult {
  std::string model;
  std::string side;
  std::optional<double> ready_s;
  std::optional<double> peak_ram_mib;
  std::optional<double> vram_mib;
  int growth_prompts = 0;
  std::optional<double> ram_growth_mib;
  std::optional<double> vram_growth_mib;
};
BRACKET_FIELDS(MemoryResult, model, side, ready_s, peak_ram_mib, vram_mib, growth_prompts, ram_growth_mib,
               vram_growth_mib)

constexpr int k_default_growth_prompts = 40;
constexpr int k_growth_tokens = 1024;

void configure_memory(Settings& settings, CheckPlan& plan) {
  plan.settings.edit<MemorySettings>() = {
      settings[k_memory_growth]
          .count(4, 100'000)
          .value_or(settings[k_max_growth] ? k_default_growth_prompts : 0),
      settings[k_max_ram].mib(),
      settings[k_max_vram].mib(),
      settings[k_max_growth].mib(),
      settings[k_max_ready].seconds(),
      settings[k_fill_context].is_on(),
      settings[k_soak].is_on()};
}

Facts watch_growth(Attempt& attempt) {
  const CheckContext& context = attempt.context;
  Arm& arm = attempt.arm;
  const int prompts = context.settings<MemorySettings>().growth_prompts;
  const Filler filler(context, arm);
  const int tokens = filler.at_most(k_growth_tokens, 0.2);
  Growth growth;
  Footprint before;
  // One prompt more, since the first only brings the buffers to their size.
  for (int number = 0; number <= prompts && arm.is_up(); ++number) {
    context.show(arm, fmt::format("prompt {}", number));
    const ChatRequest request{.messages = {{"user", filler.text(fmt::format("growth {}", number), tokens)}},
                              .max_tokens = 4,
                              .cache_prompt = std::nullopt};
    const bool is_answered = Client{arm}.chat(request, tokens).ok();
    if (number == 0) before = read_footprint(arm.server->family());
    growth.prompts += number > 0 && is_answered ? 1 : 0;
  }
  if (!arm.is_up()) return {};
  const Footprint after = read_footprint(arm.server->family());
  growth.ram_mib = rise(before.ram_mib, after.ram_mib);
  growth.vram_mib = rise(before.vram_mib, after.vram_mib);
  return {.values = growth};
}

// The other limits are held against what every launch records.
Cases memory_cases(const Known& known) {
  const auto& own = known.plan.settings.get<MemorySettings>();
  Cases cases;
  if (own.most_ready_s) cases.push_back({"time-to-ready"});
  if (own.most_ram_mib) cases.push_back({"peak-ram"});
  if (own.most_vram_mib) cases.push_back({"vram"});
  const bool can_watch = !known.plan.embeds && (known.arm == nullptr || known.arm->side->is_local());
  if (own.growth_prompts > 0)
    cases.push_back({.name = "growth",
                     .run = can_watch ? watch_growth : nullptr,
                     .cost_s = own.growth_prompts * known.pace.prefill(k_growth_tokens),
                     .is_always_run = true});
  append(cases, leak_cases(known));
  append(cases, full_context_cases(known));
  return cases;
}

// Preflight's loads count only for want of others, since they read the model from the disk.
std::vector<double> ready_times(const Run& run, const std::string& side, const std::string& model,
                                bool of_preflight) {
  const auto loads = filtered(launches_of(run, model), [&](const Launch* it) {
    const bool is_wanted = of_preflight ? it->purpose == Purpose::preflight
                                        : it->purpose == Purpose::arm || it->purpose == Purpose::follow_up;
    return is_wanted && it->side == side && !it->continues && !it->log.empty() && it->end &&
           it->end->ending != Ending::failed_to_start;
  });
  return mapped(loads, [](const Launch* it) { return it->ready_s - it->started_s; });
}

// A limit is not held against a cold load.
bool wants_warm_load(const Run& run, const std::string& model, const std::string& side) {
  const Plan& plan = run.plan();
  return plan.checks(model).settings.get<MemorySettings>().most_ready_s &&
         !plan.side(side, plan.model(model)).url && has(plan.judged_sides(), side) &&
         ready_times(run, side, model, false).empty();
}

MemoryResult memory_of(const RunView& view, const std::string& side, const Tries& tries) {
  MemoryResult result{view.model, side};
  const Footprint peak = peak_of(view, side);
  result.peak_ram_mib = peak.ram_mib;
  result.vram_mib = peak.vram_mib;
  for (const bool of_preflight : {true, false}) {
    const auto ready_s = ready_times(view.run, side, view.model, of_preflight);
    if (!ready_s.empty()) result.ready_s = median(ready_s);
  }
  for (const Try* it : tries_named(tries, "growth")) {
    const auto& growth = it->get<Growth>();
    if (growth.prompts == 0) continue;
    result.growth_prompts = growth.prompts;
    result.ram_growth_mib = growth.ram_mib;
    result.vram_growth_mib = growth.vram_mib;
  }
  return result;
}

Rulings rule_limits(const Comparison& comparison) {
  const auto& limits = comparison.settings<MemorySettings>();
  const MemoryResult old = memory_of(comparison, comparison.baseline(), comparison.before);
  const MemoryResult own = memory_of(comparison, comparison.side, comparison.after);
  Rulings rulings;
  const auto hold = [&](const char* name, std::optional<double> limit, std::optional<double> value,
                        std::optional<double> old_value, const char* unit) {
    if (!limit) return;
    Ruling& ruling =
        rulings.emplace_back(Ruling{.change = Change::inconclusive,
                                    .detail = "it has a limit, but could not be read on this side",
                                    .harm = Harm::wait,
                                    .name = name});
    if (!value) return;
    ruling.change = *value > *limit ? Change::fail : Change::pass;
    ruling.cause = fmt::format("{} is over your limit", name);
    ruling.detail = fmt::format("{:.1f} {}, against a limit of {:g} {}", *value, unit, *limit, unit);
    if (old_value && comparison.compares())
      ruling.detail += fmt::format("; {} has {:.1f}", comparison.baseline(), *old_value);
  };
  hold("time-to-ready", limits.most_ready_s, own.ready_s, old.ready_s, "s");
  hold("peak-ram", limits.most_ram_mib, own.peak_ram_mib, old.peak_ram_mib, "MiB");
  hold("vram", limits.most_vram_mib, own.vram_mib, old.vram_mib, "MiB");
  hold("growth", limits.most_growth_mib, std::max(own.ram_growth_mib, own.vram_growth_mib),
       std::max(old.ram_growth_mib, old.vram_growth_mib), "MiB");
  return rulings;
}

Rulings compare_memory(const Comparison& comparison) {
  // Only new fills its context, so that case has no pair.
  Comparison paired = comparison;
  std::erase_if(paired.after, [](const Try* it) { return it->name == k_full_context_case; });
  Rulings rulings = each_case(paired, [](const Comparison& it, const CasePair& pair) {
    if (pair.name != "growth") return rule_leak(it, pair);
    // A crash among the prompts is a case's failure, and so is tried again, also where growth has no limit.
    const bool has_limit = it.settings<MemorySettings>().most_growth_mib.has_value();
    return !has_limit && pair.after[0]->has_failed() ? works_or_fails(it, pair) : Rulings();
  });
  // The stand-in may show a leak before the model has loaded.
  if (!has_served(comparison.run, comparison.side, comparison.model)) return rulings;
  append(rulings, rule_limits(comparison));
  append(rulings, rule_full_context(comparison));
  return rulings;
}

void add_to_card(const Assessment& assessment, const MemoryResult& old, const MemoryResult& own) {
  // A server that has crashed never reached its peak.
  const bool has_done_the_same = crashes_of(assessment.run, old.side, old.model).empty() &&
                                 crashes_of(assessment.run, own.side, own.model).empty();
  Strings parts;
  CardAnswer answer = assessment.compares() ? CardAnswer::same : CardAnswer::measured;
  for (const auto& [name, before, after] :
       {std::tuple{"VRAM", old.vram_mib, own.vram_mib}, {"peak RAM", old.peak_ram_mib, own.peak_ram_mib}}) {
    if (!before || !after) continue;
    const bool differs = has_done_the_same && differ_notably(*before, *after);
    parts.push_back(fmt::format("{} {:.0f} MiB{}", name, *after,
                                differs ? fmt::format(", against {:.0f}", *before) : ""));
    if (differs && answer != CardAnswer::more)
      answer = *after > *before ? CardAnswer::more : CardAnswer::less;
  }
  if (!parts.empty()) assessment.add_card_note(own.side, {Question::memory, answer, join(parts, "; ")});
}

void assess_memory(const Assessment& assessment) {
  for (const auto& side : assessment.plan().sides) {
    const MemoryResult result = memory_of(assessment, side.label, assessment.tries(side.label, k_memory));
    if (result.ready_s) assessment.report.add_row(result);
    add_to_card(assessment, memory_of(assessment, assessment.baseline(), {}), result);
    assessment.note_coverage(side.label,
                             assessment.side_named(side.label).url ? "memory cannot be read at a URL" : "");
  }
}

// With the sides' figures in turn.
std::string memory_line(const std::vector<const MemoryResult*>& sides) {
  Strings parts;
  const auto add = [&](const std::string& name, std::optional<double> MemoryResult::*field, int digits,
                       const char* unit) {
    const auto figures = mapped(sides, [&](const MemoryResult* it) {
      return it->*field ? fmt::format("{:.{}f}", *(it->*field), digits) : "-";
    });
    if (std::ranges::count(figures, "-") < std::ssize(figures))
      parts.push_back(fmt::format("{} {} {}", name, join(figures, " / "), unit));
  };
  const int prompts = std::ranges::max(mapped(sides, &MemoryResult::growth_prompts));
  add("ready in", &MemoryResult::ready_s, 1, "s");
  add("peak RAM", &MemoryResult::peak_ram_mib, 0, "MiB");
  add("VRAM", &MemoryResult::vram_mib, 0, "MiB");
  add(fmt::format("over {} prompts RAM grew", prompts), &MemoryResult::ram_growth_mib, 0, "MiB");
  add("VRAM grew", &MemoryResult::vram_growth_mib, 0, "MiB");
  return fmt::format("{}: memory of {}: {}", sides[0]->model, join(mapped(sides, &MemoryResult::side), " / "),
                     join(parts, ", "));
}

Section present_memory(const Report& report) {
  const auto& rows = report.rows<MemoryResult>();
  Section section{.fields = {json_field(k_memory, rows)}};
  for (const auto& sides : grouped(rows, &MemoryResult::model))
    section.tables.push_back({memory_line(sides)});
  for (const auto& it : rows) {
    section.measure({it.model, it.side}, "ready", Unit::s, it.ready_s);
    section.measure({it.model, it.side}, "peak_ram", Unit::mib, it.peak_ram_mib);
    section.measure({it.model, it.side}, "vram", Unit::mib, it.vram_mib);
    section.measure({it.model, it.side}, "ram_growth", Unit::mib, it.ram_growth_mib);
    section.measure({it.model, it.side}, "vram_growth", Unit::mib, it.vram_growth_mib);
  }
  return section;
}

}  // namespace

Footprint peak_of(const RunView& view, const std::string& side) {
  Footprint peak;
  for (const Launch* arm : launches_of(view.run, view.model, Purpose::arm)) {
    if (arm->side != side || arm->log.empty() || !arm->end || arm->end->ending == Ending::failed_to_start)
      continue;
    peak.ram_mib = std::max(peak.ram_mib, arm->end->conditions.peak_ram_mib);
    peak.vram_mib = std::max(peak.vram_mib, arm->end->conditions.gpu_memory_mib);
  }
  return peak;
}

bool is_late_launch(const Known& known) {
  return known.arm != nullptr && (known.retrying != nullptr ||
                                  known.view->run.launch(known.arm->launch).purpose == Purpose::follow_up);
}

double spare_time_s(const RunView& view) {
  // A launch that is under way has counted on its share already.
  const Launch& last = view.run.launches.back();
  const double now_s = last.end ? elapsed_s(view.run) : last.started_s;
  return (deadline_s(view.run, view.model) - now_s) / static_cast<double>(view.plan().sides.size() + 1) -
         load_s(view.run, view.baseline(), view.model);
}

// Peaks, and the time to ready, are read from every arm. Growth takes requests of its own.
Check memory_check() {
  return {
      .name = k_memory,
      .question = Question::memory,
      .model_kind = ModelKind::any,
      .options = {k_memory_growth, k_max_ram, k_max_vram, k_max_growth, k_max_ready, k_fill_context, k_soak},
      .configure = configure_memory,
      .stored = {values_of<Growth>(), settings_named<MemorySettings>(k_memory)},
      .cases = memory_cases,
      .cases_need = CaseModels::any_stand_in,
      .compare = compare_memory,
      .wants_follow_up =
          [](const Run& run, const std::string& model, const std::string& side) {
            return wants_warm_load(run, model, side) || wants_soak({run, model}, side) ||
                   wants_full_context({run, model}, side);
          },
      .assess = assess_memory,
      .present = present_memory};
}

}  // namespace bracket
