#include "backend/cpu/host_compiler.h"

#include <functional>
#include <optional>
#include <vector>

#include "backend/cpu/checker/aligned_copies.h"
#include "backend/cpu/fiber.h"
#include "backend/cpu/processor.h"
#include "msl/stdlib/check_abi.h"
#include "support/fail.h"
#include "support/files.h"
#include "support/settings.h"
#include "support/subprocess.h"
#include "support/temporary_folder.h"

#ifdef __APPLE__
#include <TargetConditionals.h>
#endif

namespace anymetal::cpu {
namespace {

namespace fs = std::filesystem;

fs::path find_compiler() {
#ifdef __APPLE__
  if (TARGET_OS_IPHONE) throw CompileError("iOS lets an app start no compiler, so kernels cannot run on its CPU");
#endif
  if (const auto chosen = settings::text("ANYMETAL_CXX")) {
    if (const auto path = find_program(*chosen)) return *path;
    fail<CompileError>("ANYMETAL_CXX is '{}', which is no program that can be run", *chosen);
  }
  constexpr int newest = 30;
  constexpr int oldest = 11;
  for (const std::string family : {"clang++", "g++"}) {
    if (const auto path = find_program(family)) return *path;
    for (int version = newest; version >= oldest; --version) {
      if (const auto path = find_program(fmt::format("{}-{}", family, version))) return *path;
    }
  }
  throw CompileError(
      "running a kernel on the CPU needs a C++ compiler, and there is no clang++ or g++ on PATH; install one, or set "
      "ANYMETAL_CXX");
}

/// Changes when the compiler is replaced, without running it.
std::string identity_of(const fs::path& compiler) {
  std::error_code ignored;
  const fs::path file = fs::canonical(compiler, ignored);
  return fmt::format("{} {} {} {}", compiler.string(), file.string(), fs::file_size(file, ignored),
                     static_cast<long long>(fs::last_write_time(file, ignored).time_since_epoch().count()));
}

std::vector<std::string> common_flags(std::size_t stack_size) {
  return {
      "-fPIC",
      "-shared",
      "-pipe",
      "-fvisibility=hidden",
      "-fno-exceptions",
      "-fno-rtti",
      "-fno-threadsafe-statics",
      "-fno-stack-protector",
      "-fdiagnostics-color=never",
      // A frame that would not fit on a fiber is an error here, not a crash later.
      fmt::format("-Wframe-larger-than={}", stack_size * 3 / 4),
  };
}

bool is_clang(const fs::path& compiler) {
  return compiler.filename().string().find("clang") != std::string::npos;
}

std::vector<std::string> optimizing_flags(const fs::path& compiler) {
  std::vector<std::string> flags = common_flags(Fiber::stack_size);
  // A short loop that straddles two cache lines can take 1.6 times as long.
  flags.insert(flags.end(), {"-O3", "-falign-loops=64"});
  // Real kernels move vectors through misaligned pointers.
  if (is_clang(compiler)) flags.emplace_back("-fmax-type-align=4");
  return flags;
}

/// Other sanitizers miss accesses: g++'s kernel-address a store after a load, and clang's thread 32-byte vectors.
std::vector<std::string> checking_flags(const fs::path& compiler) {
  std::vector<std::string> flags = common_flags(abi::checked_stack_size);
  flags.insert(flags.end(), {"-O1", "-gdwarf-4", "-g1", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls"});
  if (!is_clang(compiler)) {
    // Without the constructors, a struct that is passed or returned by value is not seen.
    flags.insert(flags.end(), {"-fsanitize=thread,alignment", "-fno-elide-constructors",
                               "--param=tsan-instrument-func-entry-exit=0"});
    return flags;
  }
  flags.insert(flags.end(), {"-fsanitize=kernel-address,alignment", "-Qunused-arguments",
                             "-Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset"});
  for (const char* setting : {"instrumentation-with-call-threshold", "opt", "stack", "globals"}) {
    flags.insert(flags.end(), {"-mllvm", fmt::format("-asan-{}=0", setting)});
  }
  return flags;
}

std::vector<std::string> processor_flags(std::optional<std::string_view> instruction_set) {
  if (instruction_set) return {fmt::format("-march={}", *instruction_set)};
#ifdef __x86_64__
  return {"-march=native"};
#elif !defined(__APPLE__)
  return {"-mcpu=native"};
#else
  return {};  // The default is the M1, and an older compiler would not know a newer processor.
#endif
}

/// Kernels need no C++ library, and linking it would take longer than compiling them.
std::vector<std::string> system_flags() {
#ifdef __APPLE__
  // By default a library would record its temporary path, and ask for a system as new as this one.
  return {"-nostdlib++", "-Wl,-install_name,kernel.so", "-mmacosx-version-min=14.0"};
#else
  return {"-fstack-clash-protection", "-nodefaultlibs", "-Wl,--no-undefined", "-lm", "-lc", "-lgcc"};
#endif
}

/// Makes the warning about a large stack frame an error. No flag does that for both clang++ and g++.
bool promote_frame_warning(std::string& log) {
  constexpr std::string_view label = "warning";
  const std::size_t flag = log.find("[-Wframe-larger-than");
  const std::size_t start = flag == std::string::npos ? flag : log.rfind(label, flag);
  if (start != std::string::npos) log.replace(start, label.size(), "error");
  return start != std::string::npos;
}

using Explain = std::function<std::string(std::string_view log)>;

/// Returns what the command wrote to `output`.
std::string run_step(std::vector<std::string> command, const std::vector<std::string>& flags, const fs::path& output,
                     const Explain& explain) {
  const fs::path log = output.parent_path() / "log";
  command.insert(command.end(), {"-o", output});
  command.insert(command.end(), flags.begin(), flags.end());
  const ProcessEnd end = run_process(command, log);
  if (end.signal) fail<CompileError>("the compiler '{}' was killed by signal {}", command[0], *end.signal);
  std::string messages = read_file(log);
  if (!promote_frame_warning(messages) && end.exit_code.value_or(0) == 0 && fs::exists(output))
    return read_file(output);
  if (messages.empty()) fail<CompileError>("the compiler '{}' made no output and gave no reason", command[0]);
  throw CompileError(explain(messages));
}

std::string run_compiler(const fs::path& compiler, const std::vector<std::string>& flags,
                         const msl::Translation& source, const Explain& explain) {
  const TemporaryFolder folder;
  for (const EmbeddedFile& header : source.headers) {
    std::error_code ignored;
    fs::create_directories((folder.path() / header.name).parent_path(), ignored);
    write_file(folder.path() / header.name, header.text);
  }
  const fs::path input = folder.path() / "kernel.cpp";
  const fs::path output = folder.path() / "kernel.so";
  write_file(input, source.text);
  if (!source.is_checked || !is_clang(compiler)) {
    return run_step({compiler, "-I", folder.path(), input}, flags, output, explain);
  }
  const fs::path code = folder.path() / "kernel.ll";
  const std::vector<std::string> front_end{compiler, "-I",         folder.path(), input,
                                           "-S",     "-emit-llvm", "-Xclang",     "-disable-llvm-passes"};
  write_file(code, check_alignment_of_copies(run_step(front_end, flags, code, explain)));
  return run_step({compiler, code}, flags, output, explain);
}

std::string compile(const fs::path& compiler, std::vector<std::string> flags, const msl::Translation& source,
                    const msl::Module& module, const KernelInfo& kernel, DiskCache& cache,
                    std::optional<std::string_view> instruction_set = std::nullopt) {
  static const Digest processor = Digest().add(processor_identity());
  for (std::string& flag : processor_flags(instruction_set)) flags.push_back(std::move(flag));
  flags.insert(flags.end(), source.options.begin(), source.options.end());
  for (std::string& flag : system_flags()) flags.push_back(std::move(flag));

  Digest key = instruction_set ? Digest() : processor;
  key.add(identity_of(compiler)).add(source.text);
  for (const EmbeddedFile& header : source.headers) key.add(header.name).add(header.text);
  for (const std::string& flag : flags) key.add(flag);
  const auto explain = [&](std::string_view log) { return module.explain_failure(kernel, log); };
  return cache.get_or_build(key, [&] { return run_compiler(compiler, flags, source, explain); });
}

}  // namespace

std::string compile_shared_library(const msl::Module& module, const KernelInfo& kernel,
                                   const msl::ConstantValues& constants, DiskCache& cache,
                                   std::optional<std::string_view> instruction_set) {
  const msl::Translation source = module.translate_for_cpu(kernel, constants);
  const fs::path compiler = find_compiler();
  return compile(compiler, optimizing_flags(compiler), source, module, kernel, cache, instruction_set);
}

std::string compile_for_checker(const msl::Translation& source, const msl::Module& module, const KernelInfo& kernel,
                                DiskCache& cache) {
  const fs::path compiler = find_compiler();
  return compile(compiler, checking_flags(compiler), source, module, kernel, cache);
}

void require_host_compiler() {
  find_compiler();
}

std::string describe_compiler(DiskCache& cache) {
  const fs::path compiler = find_compiler();
  return cache.get_or_build(Digest().add(identity_of(compiler)).add("--version"), [&] {
    const TemporaryFolder folder;
    const fs::path log = folder.path() / "log";
    const bool answered = run_process({compiler, "--version"}, log).exit_code.value_or(0) == 0;
    const std::string text = answered ? read_file(log) : "";
    return text.empty() ? compiler.filename().string() : text.substr(0, text.find('\n'));
  });
}

}  // namespace anymetal::cpu
