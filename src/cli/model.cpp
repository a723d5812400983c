#include "base/error.hpp"
#include "cli/commands.hpp"
#include "llama/gguf/family_model.hpp"
#include "llama/gguf/small_models.hpp"
#include "llama/requests/prose.hpp"
#include "llama/requests/shipped.hpp"

namespace bracket {

namespace {

std::string small_model(const std::string& kind) {
  if (kind == "random") return make_random_model({prose_words()});
  if (kind == "mtp") return make_mtp_model();
  if (kind == "projector") return make_projector(true);
  const auto family = from_name<Family>(kind);
  if (!family)
    throw InputError(
        "'{}' is not a model of this version; write `model KIND FILE`, with random, mtp, projector, {}", kind,
        join(names(Family()), ", "));
  return make_family_model(
      {*family, prose_words(), std::string(shipped_templates().at(template_name(*family)))});
}

}  // namespace

int model_command(const std::string& kind, const std::string& file) {
  const std::string bytes = small_model(kind);
  std::error_code ignored;
  // The name of a real model, given by mistake, must not cost its owner a download.
  if (fs::exists(file, ignored) &&
      (!is_file(file) ||
       (!fs::is_empty(file) && !contains(read_file(file, 4096).value_or(""), small_model_name(kind))))) {
    throw InputError("'{}' exists and is not a {} model of ours; remove it, or give another name", file,
                     kind);
  }
  try {
    write_file(file, bytes, Readers::anyone);
  } catch (const RunError& error) {
    throw InputError("{}; give a path in a folder that exists and is writable", error.what());
  }
  fmt::print(stderr, "wrote {} ({:.1f} MB)\n", printable(file), static_cast<double>(bytes.size()) / 1e6);
  return 0;
}

}  // namespace bracket
