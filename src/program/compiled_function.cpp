#include <algorithm>
#include <list>
#include <mutex>

#include "anymetal/program.h"

namespace anymetal {

struct CompiledFunction::State {
  using Entry = std::pair<std::string, Program>;

  TensorFunction function;
  std::size_t max_programs;
  ProgramOptions options;
  std::mutex mutex = {};
  std::list<Entry> programs = {};  // The most recently used first.

  /// The mutex must be held.
  const Program* find(const std::string& signature) {
    const auto found = std::ranges::find(programs, signature, &Entry::first);
    if (found == programs.end()) return nullptr;
    programs.splice(programs.begin(), programs, found);
    return &found->second;
  }
};

CompiledFunction::CompiledFunction(TensorFunction function, const CompileOptions& options)
    : state_(new State{std::move(function), options.max_programs, {.fuse = options.fuse}}) {
  if (options.max_programs == 0) throw ArgumentError("max_programs must be at least 1");
}

std::vector<Tensor> CompiledFunction::operator()(const std::vector<Tensor>& inputs) const {
  if (is_tracing()) return state_->function(inputs);
  std::optional<std::vector<Tensor>> results = program_for(inputs).try_run(inputs);
  return results ? *std::move(results) : state_->function(inputs);
}

Program CompiledFunction::program_for(std::span<const Tensor> inputs) const {
  std::string signature = signature_of(inputs);
  std::unique_lock lock(state_->mutex);
  if (const Program* program = state_->find(signature)) return *program;
  lock.unlock();  // Tracing may compile, which calls with other signatures need not wait for.
  Program traced = Program::trace(state_->function, inputs, state_->options);
  lock.lock();
  if (const Program* program = state_->find(signature)) return *program;
  state_->programs.emplace_front(std::move(signature), traced);
  if (state_->programs.size() > state_->max_programs) state_->programs.pop_back();
  return traced;
}

std::size_t CompiledFunction::cached_programs() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->programs.size();
}

}  // namespace anymetal
