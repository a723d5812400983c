#pragma once

#include <vector>

#include "base/environment.hpp"

// llama.cpp's INI files: the router's presets, and config.ini.
namespace bracket {

struct IniEntry {
  std::string flag;  // that the key stands for
  std::string value;
};

struct IniSection {
  std::string name;  // "default" above the first heading
  int line = 0;
  std::vector<IniEntry> entries;
};

// Throws InputError, naming the file and the line.
std::vector<IniSection> read_ini_file(const std::string& file, std::string_view what);

// `entries` in place of those of the same option, whatever their spelling.
void override_entries(std::vector<IniEntry>& all, const std::vector<IniEntry>& entries);

Strings flags_of(const std::vector<IniEntry>& entries);

constexpr const char* k_system_config = "/etc/llama.cpp/config.ini";
std::string user_config(const Environment& env);

// What a config.ini gives every server of a build that reads it; nothing for a file that is missing or
// faulty.
std::vector<IniEntry> config_entries(const std::string& file);
// The same for both files, as flags.
Strings config_flags(const Environment& env);

}  // namespace bracket
