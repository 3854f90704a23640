#include "runtime/bundles.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "backend/registry.h"
#include "bundle/index.h"
#include "runtime/compile_jobs.h"
#include "runtime/constants.h"
#include "support/fail.h"

namespace anymetal::runtime {
namespace {

/// Constants that the code does not depend on may have any value, as they may when it is compiled from source.
bool serves(const bundle::Entry& entry, const KernelInfo& kernel, const msl::ConstantValues& constants) {
  return entry.kernel == kernel.name && std::ranges::all_of(entry.constants, [&](const auto& compiled) {
           const auto given = constants.find(compiled.first);
           return given == constants.end() ? !compiled.second : compiled.second == given->second;
         });
}

std::string join(const std::set<std::string>& items, std::string_view separator) {
  std::string text;
  for (const std::string& item : items) text.append(text.empty() ? "" : separator).append(item);
  return text;
}

std::vector<bundle::Entry> compile_entries(const Module& module, const KernelInfo& kernel,
                                           const msl::ConstantValues& values, std::string_view target,
                                           DiskCache& cache) {
  const msl::Module& source = *module.parsed();
  bundle::Entry common{.kernel = kernel.name};
  for (const std::uint32_t index : source.constants_used(kernel, values)) {
    const auto given = values.find(index);
    common.constants[index] = given == values.end() ? std::nullopt : std::optional(given->second);
  }
  std::vector<bundle::Entry> entries;
  for (bundle::Code& code : compile_for_target(target, {source, kernel, values, cache, /*for_bundle=*/true})) {
    entries.emplace_back(common).code = std::move(code);
  }
  return entries;
}

void add_unless_present(std::vector<bundle::Entry>& entries, bundle::Entry added) {
  const auto identity = [](const bundle::Entry& entry) {
    return std::tie(entry.kernel, entry.constants, entry.code.target.name);
  };
  if (std::ranges::none_of(entries, [&](const bundle::Entry& entry) { return identity(entry) == identity(added); })) {
    entries.push_back(std::move(added));
  }
}

}  // namespace

LoadedBundle::LoadedBundle(std::string_view file, std::string name)
    : name_(std::move(name)), contents_(bundle::parse(file, name_)), digest_(Digest().add("bundle").add(file)) {
  for (const bundle::Entry& entry : contents_.entries) {
    const bundle::Target& target = entry.code.target;
    std::size_t code_bytes = 0;
    for (const auto& binary : entry.code.binaries) code_bytes += binary.second.size();
    entries_.push_back({.kernel = entry.kernel,
                        .constants = decode_constants(contents_.function_constants, values_of(entry)),
                        .target = target.name,
                        .platform = target.platform,
                        .features = target.features,
                        .compiler = target.compiler,
                        .fast_math = contents_.fast_math,
                        .code_bytes = code_bytes});
  }
}

const bundle::Code& LoadedBundle::select(const KernelInfo& kernel, const msl::ConstantValues& constants,
                                         const backend::Compiler& compiler, const DeviceInfo& device) const {
  const bundle::Code* best = nullptr;
  int best_rank = 0;
  std::set<std::string> refused;
  for (const bundle::Entry& entry : contents_.entries) {
    if (!serves(entry, kernel, constants)) continue;
    const backend::Fit fit = compiler.fit(entry.code.target);
    if (!fit.refusal.empty()) {
      refused.insert(fmt::format("{}, which {}", entry.code.target.name, fit.refusal));
    } else if (best == nullptr || fit.rank > best_rank) {
      best = &entry.code;
      best_rank = fit.rank;
    }
  }
  if (best != nullptr) return *best;
  if (refused.empty()) refuse_constants(kernel, constants);
  fail<FormatError>("{} has no code for kernel '{}' that {} ({}) can run; it has {}", name_, kernel.name, device.name,
                    device.architecture, join(refused, "; and "));
}

void LoadedBundle::refuse_constants(const KernelInfo& kernel, const msl::ConstantValues& constants) const {
  std::set<std::string> present;
  for (const BundleEntry& entry : entries_) {
    if (entry.kernel == kernel.name) present.insert(describe(entry.constants));
  }
  fail<ArgumentError>("{} has no code for kernel '{}' with the constants {}; it has {}", name_, kernel.name,
                      describe(decode_constants(contents_.function_constants, constants)),
                      present.empty() ? "none" : join(present, " and "));
}

msl::ConstantValues values_of(const bundle::Entry& entry) {
  msl::ConstantValues values;
  for (const auto& [index, bytes] : entry.constants) {
    if (bytes) values[index] = *bytes;
  }
  return values;
}

std::vector<bundle::Code> compile_for_target(std::string_view target, const backend::OfflineJob& job) {
  for (const backend::Driver& driver : backend::drivers()) {
    if (auto code = driver.compile(target, job)) return std::move(*code);
  }
  fail<ArgumentError>("there is no target '{}'; the targets are cpu, metal and NVIDIA architectures such as sm_90",
                      target);
}

std::string build_bundle(const Module& module, const BundleOptions& options, DiskCache& cache, unsigned threads) {
  const bool fast_math = module.parsed()->options().fast_math;
  const std::vector<Specialization> wanted = options.kernels.empty() ? every_kernel(module) : options.kernels;
  if (wanted.empty()) fail<ArgumentError>("{} has no kernels to put in a bundle", module.name());
  if (options.targets.empty()) throw ArgumentError("a bundle needs at least one target, such as cpu or sm_90");

  std::vector<std::vector<bundle::Entry>> results(wanted.size() * options.targets.size());
  std::vector<CompileJob> jobs;
  for (const Specialization& each : wanted) {
    for (const std::string& target : options.targets) {
      jobs.push_back({fmt::format("{} for {}", describe(each), target), [&, slot = jobs.size()] {
                        const KernelInfo& kernel = module.kernel(each.kernel);
                        const msl::ConstantValues values = resolve_constants(module, kernel, each.constants);
                        results[slot] = compile_entries(module, kernel, values, target, cache);
                      }});
    }
  }
  run_compile_jobs(jobs, threads);

  bundle::Contents contents{.fast_math = fast_math, .function_constants = module.function_constants()};
  for (const KernelInfo& kernel : module.kernels()) {
    if (std::ranges::count(wanted, kernel.name, &Specialization::kernel) > 0) contents.kernels.push_back(kernel);
  }
  for (std::vector<bundle::Entry>& entries : results) {
    for (bundle::Entry& entry : entries) add_unless_present(contents.entries, std::move(entry));
  }
  std::string file = bundle::serialize(contents);
  bundle::parse(file, "the bundle");  // One that is past the reader's limits must not be shipped.
  return file;
}

}  // namespace anymetal::runtime
