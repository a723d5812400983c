#include "llama/builds/recipe.hpp"

#include "base/lists.hpp"
#include "llama/builds/cmake_cache.hpp"
#include "llama/command_line/shell.hpp"
#include "llama/command_line/shown.hpp"

namespace bracket {

Recipe choose_recipe(const SourceOptions& options, const fs::path& clone, const Strings& programs) {
  constexpr std::size_t k_most_named = 8;
  if (!options.build_command.empty())
    return {.command = options.build_command,
            .note = "with " + shorten(masked_shell(options.build_command), 200)};
  std::optional<UsersBuild> users;
  for (const auto& program : programs) users = users ? users : build_around(program);
  if (!users) users = build_inside(clone);

  Recipe recipe{{"-DCMAKE_BUILD_TYPE=Release"}};
  const std::string given = join(mapped(options.cmake_args, shell_quote), " ");
  if (users) {
    append(recipe.cmake_args, users->options);
    Strings shown = mapped(users->options, shell_quote);
    if (shown.size() > k_most_named) {
      shown[k_most_named] = fmt::format("and {} more", shown.size() - k_most_named);
      shown.resize(k_most_named + 1);
    }
    recipe.note =
        fmt::format("with the CMake options of your build in {} ({}){}", users->folder.string(),
                    shown.empty() ? "all defaults" : join(shown, " "), given.empty() ? "" : ", and " + given);
  } else {
    recipe.note = given.empty()
                      ? fmt::format(
                            "with CMake's defaults, which are for the CPU, since {} holds no build of yours; "
                            "for a GPU, add --cmake-args=-DGGML_CUDA=ON or the like",
                            clone.string())
                      : "with " + given;
  }
  append(recipe.cmake_args, options.cmake_args);
  return recipe;
}

}  // namespace bracket
