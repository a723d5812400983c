#include "cli/commands.hpp"
#include "gguf/small_models.hpp"
#include "util/error.hpp"
#include "workload/prose.hpp"

namespace bracket {

int model_command(const std::string& kind, const std::string& file) {
  if (kind != "random" && kind != "mtp")
    throw InputError("'{}' is not a model of this version; write `model random FILE` or `model mtp FILE`",
                     kind);
  const std::string bytes = kind == "mtp" ? make_mtp_model() : make_random_model({prose_words()});
  std::error_code ignored;
  // The name of a real model, given by mistake, must not cost its owner a download.
  if (fs::exists(file, ignored) &&
      (!is_file(file) ||
       (!fs::is_empty(file) && !contains(read_file(file, 4096).value_or(""),
                                         kind == "mtp" ? k_mtp_model_name : k_random_model_name)))) {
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
