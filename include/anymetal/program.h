#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "anymetal/command_buffer.h"
#include "anymetal/tensor.h"

namespace anymetal {

/// It may call ops and kernels, and cannot read a tensor's values. Tensors that it captures, such as weights and state,
/// are fixed bindings: each run sees their contents at that time. Numbers are fixed at the trace.
using TensorFunction = std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs)>;

/// Holds the temporaries of programs, which take turns in it. It grows when a new program needs more. Cheap to copy.
class Arena {
 public:
  Arena();

  /// Earlier programs keep the memory that they were given.
  Buffer reserve(const Device& device, std::size_t size) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

struct ProgramOptions {
  /// Whether element-wise ops share kernels. The results have the same bits either way.
  bool fuse = true;
  Arena arena = {};
  /// By default, that of the first tensor that the trace meets.
  std::optional<Device> device = {};
  /// For bindings to a language with a collector: called before a tensor of the trace is taken to have been kept.
  std::function<void()> collect_garbage = {};
};

struct ProgramStatistics {
  std::size_t traced_steps = 0;
  std::size_t steps = 0;            ///< Those left after dropping and fusing.
  std::size_t temporary_bytes = 0;  ///< What their temporaries would take with no reuse.
  std::size_t arena_bytes = 0;
  std::size_t lower_bound = 0;  ///< No arena for these steps is smaller.
};

/// One trace of a function, with dead work dropped, element-wise ops fused and temporaries planned, replayed as one
/// command buffer. Any thread may use it, and it is cheap to copy.
class Program {
 public:
  /// Calls `function` once, on this thread, with stand-ins for `examples`, and runs none of its ops. Throws
  /// ArgumentError if the function keeps a tensor that it was given or made, since replays would not update it.
  static Program trace(const TensorFunction& function, std::span<const Tensor> examples,
                       const ProgramOptions& options = {});
  static Program trace(const Device& device, const std::function<std::vector<Tensor>()>& body);

  /// Submits the program to the calling thread's stream. The inputs have the signature of the examples. Results are new
  /// tensors, except that a view of an input or a captured tensor stays one.
  std::vector<Tensor> run(std::span<const Tensor> inputs = {}) const;

  /// The same, except where `run` would refuse inputs that overlap each other, or a captured tensor, with one of the
  /// two written. Fusion took them to be apart, so this then runs nothing.
  std::optional<std::vector<Tensor>> try_run(std::span<const Tensor> inputs = {}) const;

  /// Its slots are the memory of the inputs, then that of the new results.
  const CommandBuffer& commands() const;
  const ProgramStatistics& statistics() const;

 private:
  struct State;
  explicit Program(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// Opaque bytes for what a trace depends on: each tensor's device, type, shape, strides and address modulo 16.
std::string signature_of(std::span<const Tensor> tensors);

/// Whether the calling thread's ops are becoming steps of a program.
bool is_tracing();

struct CompileOptions {
  /// Beyond this many, the program that was used longest ago is dropped.
  std::size_t max_programs = 32;
  bool fuse = true;
};

/// A function that is traced once for each signature of its inputs, and then replayed. Its programs share an arena. Any
/// thread may call it, and it is cheap to copy.
class CompiledFunction {
 public:
  CompiledFunction(TensorFunction function, const CompileOptions& options);

  /// During a trace, and for inputs that conflict with the program, it calls the function itself.
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs = {}) const;

  /// Traces, unless the program is cached, and runs nothing.
  Program program_for(std::span<const Tensor> inputs = {}) const;
  std::size_t cached_programs() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

inline CompiledFunction compile(TensorFunction function, const CompileOptions& options = {}) {
  return {std::move(function), options};
}

}  // namespace anymetal
