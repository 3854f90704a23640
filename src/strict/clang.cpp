#include "strict/clang.h"

#include <algorithm>
#include <vector>

#include "support/fail.h"
#include "support/files.h"
#include "support/settings.h"
#include "support/subprocess.h"
#include "support/temporary_folder.h"

namespace anymetal::strict {
namespace {

namespace fs = std::filesystem;

constexpr int oldest_version = 19;

std::vector<fs::path> find_candidates() {
  if (const auto chosen = settings::text("ANYMETAL_CLANG")) {
    if (const auto path = find_program(*chosen)) return {*path};
    fail<CompileError>("ANYMETAL_CLANG is '{}', which is no program that can be run", *chosen);
  }
  constexpr int newest_version = 40;
  std::vector<fs::path> candidates;
  for (int version = oldest_version; version <= newest_version; ++version) {
    if (const auto path = find_program(fmt::format("clang-{}", version))) candidates.push_back(*path);
  }
  if (const auto path = find_program("clang")) candidates.push_back(*path);
  return candidates;
}

std::vector<std::string> command_for(const fs::path& clang, const fs::path& input) {
  return {
      clang, "-x", "clcpp", "-cl-std=clc++2021", "-cl-no-stdinc", "-fsyntax-only", "-fdeclspec", "-Ulinux", "-Uunix",
      // One target for all hosts, which has half and bfloat, and a signed char.
      "--target=x86_64-linux-gnu",
      // The log is read by a program.
      "-ferror-limit=0", "-ftemplate-backtrace-limit=0", "-fno-caret-diagnostics", "-fno-color-diagnostics",
      "-fno-spell-checking", "-fno-elide-type", "-fno-diagnostics-show-option", "-Wimplicit-float-conversion", input};
}

}  // namespace

std::string run_clang(std::string_view text) {
  const std::vector<fs::path> candidates = find_candidates();
  const TemporaryFolder folder;
  create_private_folder(folder.path() / "prelude");
  for (const EmbeddedFile& header : prelude()) write_file(folder.path() / header.name, header.text);
  const fs::path input = folder.path() / "source.clcpp";
  const fs::path log_file = folder.path() / "log";
  write_file(input, text);

  std::string verdict = "there is none on PATH";
  for (const fs::path& clang : candidates) {
    const ProcessEnd end = run_process(command_for(clang, input), log_file);
    if (end.signal) fail<CompileError>("'{}' was killed by signal {}", clang.string(), *end.signal);
    std::string log = read_file(log_file);
    if (log.find("Stack dump") != std::string::npos || log.find("frontend command failed") != std::string::npos) {
      fail<CompileError>("'{}' crashed on this source, so the strict check cannot judge it", clang.string());
    }
    // The prelude prints this, so that a program which did not really read the source cannot pass it.
    if (log.find("anymetal-clang-is-fit") == std::string::npos) {
      verdict = fmt::format("'{}' is too old, or is not clang", clang.string());
    } else if (end.exit_code.value_or(0) != 0 && log.find("error: ") == std::string::npos) {
      fail<CompileError>("'{}' ended with code {}, and gave no reason", clang.string(), *end.exit_code);
    } else {
      return log;
    }
  }
  fail<CompileError>("the strict check needs clang {0} or later, and {1}; install clang-{0}, or set ANYMETAL_CLANG",
                     oldest_version, verdict);
}

}  // namespace anymetal::strict
