#include "support/fixtures.hpp"
#include "base/error.hpp"

namespace bracket::test {

std::string data_file(const std::string& name) {
  return read_file(fs::path(BRACKET_TEST_DATA) / name, 16U << 20U).value();
}

const Words& captured_builds() {
  static const Words k_builds = {"b5649", "b6441", "b7880", "b8646", "b9222", "b10470", "ik-8337e4c"};
  return k_builds;
}

std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

fs::path write_script(const fs::path& path, const std::string& body) {
  fs::create_directories(path.parent_path());
  write_file(path, "#!/bin/sh\n" + body + "\n");
  fs::permissions(path, fs::perms::owner_all);
  return path;
}

std::optional<Effect> effect_of(const Report& report, Ground ground) {
  std::optional<Effect> worst;
  for (const Reason& it : report.reasons) {
    if (it.ground == ground) worst = std::max(worst, std::optional(it.effect));
  }
  return worst;
}

std::string findings(const Report& report, const std::string& code) {
  std::string text;
  for (const auto& finding : report.findings)
    text += name_of(finding.code) == code ? finding.message + "\n" : "";
  return text;
}

}  // namespace bracket::test
