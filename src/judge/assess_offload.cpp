// Whether each side runs on the GPU, and how much of its model does.
#include "harness/offload.hpp"
#include "judge/assess.hpp"
#include "llama/command_line/server_flags.hpp"

namespace bracket {
namespace {

// The best that any launch of a side has shown.
struct GpuUse {
  Offload offload;
  int servers = 0;
  bool has_vram = false;
  bool shows_vram = false;  // it would have been seen to have some
  std::string fallback;     // the log's word, if every launch had one

  bool is_on_gpu() const { return fallback.empty() && (offload.is_known() ? offload.is_on_gpu() : has_vram); }
  bool is_on_cpu() const { return !is_on_gpu() && (offload.is_on_cpu() || !fallback.empty() || shows_vram); }
  std::string cause() const { return fallback.empty() ? "" : ": " + fallback; }
};

GpuUse gpu_use_of(const Assessment& assessment, const std::string& side) {
  const auto launches = filtered(launches_of(assessment.run, assessment.model), [&](const Launch* it) {
    return it->side == side && loads_users_model(it->purpose) && it->end && !it->failed();
  });
  GpuUse use{fullest_offload(assessment.run, side, assessment.model)};
  for (const Launch* it : launches) {
    use.servers += it->continues ? 0 : 1;
    use.has_vram |= it->end->conditions.gpu_memory_mib.has_value();
    use.shows_vram |= it->end->conditions.free_vram_mib && it->end->conditions.peak_ram_mib;
  }
  if (!launches.empty() && std::ranges::none_of(launches, &std::string::empty, &Launch::cpu_fallback))
    use.fallback = launches.front()->cpu_fallback;
  return use;
}

std::string setting_of(const Side& side, std::initializer_list<std::string_view> flags, const char* name) {
  return flag_value(side.command.args, flags).value_or(variable(side.command.env, name));
}

std::string layers_asked(const Side& side) {
  return setting_of(side, {"-ngl", "--gpu-layers", "--n-gpu-layers"}, "LLAMA_ARG_N_GPU_LAYERS");
}

bool asks_for_cpu(const Side& side) {
  const auto devices = side.command.env.find("CUDA_VISIBLE_DEVICES");
  return layers_asked(side) == "0" || setting_of(side, {"-dev", "--device"}, "LLAMA_ARG_DEVICE") == "none" ||
         (devices != side.command.env.end() && is_one_of(devices->second, {"", "-1"}));
}

// A build for the CPU may hold a Vulkan backend that finds nothing, and nobody minds. One for CUDA or ROCm
// was made for a GPU.
bool has_fallen_back(const Side& side, const GpuUse& use) {
  const bool is_for_gpu = side.release && side.release->backend != "cpu";
  return !asks_for_cpu(side) && ((is_for_gpu && use.is_on_cpu()) ||
                                 (!use.fallback.empty() && (!layers_asked(side).empty() ||
                                                            contains(use.fallback, "failed to initialize"))));
}

void object_to_fallback(Assessment assessment, const std::string& side, const GpuUse& use) {
  const std::string what =
      fmt::format("{} runs on the CPU, where {} uses the GPU{}", side, assessment.baseline(), use.cause());
  assessment.check = k_launch_cases;
  // One launch may have found the GPU taken, or the driver restarting.
  const bool has_repeated = use.servers > 1;
  CaseResult result =
      assessment.new_case(side, "gpu", has_repeated ? Change::regressed : Change::inconclusive, what);
  result.harm = Harm::long_wait;
  result.headline = has_repeated ? what : side + "'s only launch did not use the GPU";
  assessment.add(std::move(result), Ground::on_cpu);
  if (!has_repeated) assessment.add_reason(side, Effect::warning, Ground::on_cpu, what);
  assessment.add_finding(
      Severity::error, FindingCode::cpu_fallback,
      what + (use.fallback.empty()
                  ? ". Either it sees no GPU, which its --list-devices tells, or --fit found no room there"
                  : ". Its --list-devices shows what it can see; check how it was built, and the driver"));
}

// Arms with less on the GPU are left out as bad luck, which must not hide a build that keeps having it.
void weigh_short_arms(const Assessment& assessment, const std::string& side) {
  const auto all = mapped(short_of_offload(assessment.run, assessment.model),
                          [&](const ShortOffload& it) { return &assessment.run.launch(it.launch); });
  const auto alone = filtered(all, [](const Launch* it) { return !it->is_interleaved; });
  const auto own = filtered(alone, [&](const Launch* it) { return it->side == side; });
  if (own.empty() || !assessment.compares() || has(mapped(alone, &Launch::side), assessment.baseline()))
    return;
  const std::string& line = own.front()->cpu_fallback;
  assessment.add_reason(side, own.size() > 1 ? Effect::inconclusive : Effect::caveat, Ground::less_on_gpu,
                        "{} {} in {}, and {} never did{}", side,
                        own.front()->gpu_layers == 0 ? "ran on the CPU" : "put less on the GPU",
                        own.size() == 1 ? "1 launch" : fmt::format("{} launches", own.size()),
                        assessment.baseline(), line.empty() ? "" : ": " + line);
}

// Another backend names the same card otherwise, so only its own devices can be missed.
const DeviceShare* lost_device(const Offload& before, const Offload& after) {
  const auto backend = [](const DeviceShare& it) {
    return it.device.substr(0, it.device.find_first_of("0123456789"));
  };
  return find_or_null(before.devices, [&](const DeviceShare& was) {
    return has(mapped(after.devices, backend), backend(was)) &&
           std::ranges::none_of(after.devices, [&](const DeviceShare& it) {
             return it.device == was.device && (it.name == was.name || it.name.empty() || was.name.empty());
           });
  });
}

void compare_devices(const Assessment& assessment, const std::string& side, const Offload& before,
                     const Offload& after) {
  const DeviceShare* lost = lost_device(before, after);
  const bool has_less = has_less_on_gpu(after, before);
  if (!has_less && lost == nullptr) return;
  assessment.warn(FindingCode::offload_changed, "{} runs on {}; {} runs on {}", side, describe(after),
                  assessment.baseline(), describe(before));
  assessment.add_reason(
      side, Effect::limit, Ground::less_on_gpu,
      has_less ? fmt::format("it has {} on the GPU, down from {}", gpu_amount(after), gpu_amount(before))
               : fmt::format("it no longer uses {}",
                             lost->name.empty() ? lost->device : lost->device + " (" + lost->name + ")"));
}

}  // namespace

void assess_offload(const Assessment& assessment) {
  const std::string& baseline = assessment.baseline();
  const GpuUse on_old = gpu_use_of(assessment, baseline);
  for (const auto& side : assessment.judged_sides()) {
    const GpuUse on_new = gpu_use_of(assessment, side);
    weigh_short_arms(assessment, side);
    const bool old_fell =
        has_fallen_back(assessment.side_named(baseline), on_old) ||
        (on_new.is_on_gpu() && on_old.is_on_cpu() && !asks_for_cpu(assessment.side_named(baseline)));
    const bool new_fell = has_fallen_back(assessment.side_named(side), on_new);
    if (on_old.is_on_gpu() && on_new.is_on_cpu() && !asks_for_cpu(assessment.side_named(side))) {
      object_to_fallback(assessment, side, on_new);
    } else if (old_fell || new_fell) {
      const bool is_both = assessment.compares() && on_old.is_on_cpu() && on_new.is_on_cpu();
      const std::string what =
          fmt::format("{} on the CPU{}", is_both ? "both sides run" : (new_fell ? side : baseline) + " runs",
                      (new_fell ? on_new : on_old).cause());
      assessment.warn(FindingCode::cpu_fallback, what);
      assessment.add_reason(side, Effect::limit, Ground::on_cpu, what);
    } else {
      compare_devices(assessment, side, on_old.offload, on_new.offload);
    }
  }
  if (!assessment.check_plan().loads_model()) return;
  for (const Side& side : assessment.plan().sides) {
    if (has_served(assessment.run, side.label, assessment.model))
      assessment.report.offloads.push_back(
          {assessment.model, side.label, fullest_offload(assessment.run, side.label, assessment.model)});
  }
}

}  // namespace bracket
