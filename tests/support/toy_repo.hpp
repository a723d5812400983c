#pragma once

#include "support/tool.hpp"

namespace bracket::test {

// A git repository in "toy" whose commits build a simulated server, with a home and a cache of its own.
struct ToyRepo : Workspace {
  ToyRepo() {
    env["HOME"] = path("home");
    env["XDG_CACHE_HOME"] = path("cache");
    env["CMAKE_GENERATOR"] = "Ninja";
    env["GIT_AUTHOR_NAME"] = env["GIT_COMMITTER_NAME"] = "test";
    env["GIT_AUTHOR_EMAIL"] = env["GIT_COMMITTER_EMAIL"] = "test@example.invalid";
    write_script(path("toy/server.in"),
                 fmt::format("exec {} @flags@ @TOY_FLAGS@ \"$@\"", shell_quote(BRACKET_SIM)));
    write_file(path("toy/CMakeLists.txt"), R"(cmake_minimum_required(VERSION 3.20)
project(toy NONE)
set(TOY_FLAGS "" CACHE STRING "")
file(GLOB files flags-*)
foreach(file ${files})
  file(STRINGS ${file} line)
  string(APPEND flags " ${line}")
endforeach()
if(flags MATCHES "broken")
  message(FATAL_ERROR "a toy that does not build")
endif()
file(APPEND $ENV{XDG_CACHE_HOME}/built "${CMAKE_SOURCE_DIR}\n")
configure_file(server.in bin/llama-server @ONLY)
add_custom_target(llama-server)
)");
    write_file(path("toy/.gitignore"), "build*\n");
    fs::create_directory(path("cache"));
    git("init -q -b main");
  }

  std::string git(const std::string& words) const {
    const ToolRun done = shell("git -C toy " + words);
    REQUIRE_MESSAGE(done.code == 0, done.err);
    return std::string(trim(done.out));
  }

  // Gives its hash. The server gets the flags of every file; with "broken" in one, it does not build.
  std::string commit(const std::string& flags, const std::string& file = "main") {
    write_file(path("toy/flags-" + file), flags + "\n");
    git("add .");
    git(fmt::format("commit -q --allow-empty -m commit-{}", ++m_commits));
    return git("rev-parse HEAD");
  }

  Strings commits(const Strings& flags) {
    return mapped(flags, [&](const std::string& it) { return commit(it); });
  }

  // How often cmake has got as far as a server.
  long builds() const {
    return std::ranges::count(read_file(path("cache/built"), 1U << 20U).value_or(""), '\n');
  }

  // A checksum of every file of the clone, with its index and its refs.
  std::string state() const {
    return shell("find toy -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum").out;
  }

  Words speed() const {
    return {"-m", model(), "--checks", "speed", "-p", "64", "-n", "24", "--brackets", "2"};
  }

 private:
  int m_commits = 0;
};

}  // namespace bracket::test
