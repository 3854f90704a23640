#include "backend/cuda/graph.h"

#include <vector>

#include "backend/cuda/cuda_backend.h"
#include "backend/cuda/kernel.h"
#include "backend/cuda/memory.h"
#include "support/overloaded.h"

namespace anymetal::cuda {
namespace {

using backend::Command;

constexpr std::string_view building = "build a graph";

/// Nodes are added one by one rather than captured from a stream, because any thread of the host application that
/// synchronises the device would break a capture. Only native commands need one.
class GraphBuilder {
 public:
  GraphBuilder(Gpu& gpu, std::span<const Command> commands) : gpu_(gpu), commands_(commands) {
    GraphObject* graph = nullptr;
    check(api().graph_create(&graph, 0), building);
    graph_ = {graph, {gpu.context, api().graph_destroy}};
    for (const Command& command : commands) add(command);
  }

  GraphObject* graph() const { return graph_.get(); }

 private:
  void add(const Command& command) {
    NodeObject* node = nullptr;
    bool starts_early = false;
    std::visit(Overloaded{
                   [&](const backend::Dispatch&) {
                     const KernelCall call(command);
                     starts_early = call.may_start_early() && follows_one_kernel(command);
                     check(api().graph_add_kernel(&node, graph(), nullptr, 0, &call.params()), building);
                   },
                   [&](const backend::Copy&) { node = add_copy(command.bindings[0], command.bindings[1]); },
                   [&](const backend::Fill& fill) { node = add_fill(command.bindings[0], fill.byte); },
                   [&](const backend::Native&) {
                     check(api().graph_add_child(&node, graph(), nullptr, 0, capture(command).get()), building);
                   },
               },
               command.action);

    const EdgeData edge =
        starts_early ? EdgeData{.from_port = edge_programmatic, .type = edge_programmatic} : EdgeData{};
    for (const std::uint32_t earlier : command.after) {
      check(api().graph_add_edges(graph(), &nodes_[earlier], &node, &edge, 1), building);
    }
    nodes_.push_back(node);
  }

  bool follows_one_kernel(const Command& command) const {
    return command.after.size() == 1 && std::holds_alternative<backend::Dispatch>(commands_[command.after[0]].action);
  }

  NodeObject* add_copy(const backend::Binding& source, const backend::Binding& target) const {
    const CopyNodeParams params{.source = {.memory_type = memory_type_unified, .device = address_of(source)},
                                .target = {.memory_type = memory_type_unified, .device = address_of(target)},
                                .width = source.size,
                                .height = 1,
                                .depth = 1};
    NodeObject* node = nullptr;
    check(api().graph_add_copy(&node, graph(), nullptr, 0, &params, gpu_.context), building);
    return node;
  }

  NodeObject* add_fill(const backend::Binding& target, std::uint8_t byte) const {
    const FillNodeParams params{
        .target = address_of(target), .value = byte, .element_size = 1, .width = target.size, .height = 1};
    NodeObject* node = nullptr;
    check(api().graph_add_fill(&node, graph(), nullptr, 0, &params, gpu_.context), building);
    return node;
  }

  Owned<GraphObject> capture(const Command& command) {
    if (!capture_stream_) capture_stream_ = create_stream(gpu_.context);
    check(api().stream_begin_capture(capture_stream_.get(), capture_mode_relaxed), building);
    std::exception_ptr failure;
    try {
      run_native(gpu_, command, capture_stream_.get());
    } catch (...) {
      failure = std::current_exception();
    }
    GraphObject* captured = nullptr;
    const Status status = api().stream_end_capture(capture_stream_.get(), &captured);
    Owned<GraphObject> child(captured, {gpu_.context, api().graph_destroy});
    if (failure) std::rethrow_exception(failure);
    check(status, building);
    return child;
  }

  Gpu& gpu_;
  std::span<const Command> commands_;
  Owned<GraphObject> graph_;
  Owned<StreamObject> capture_stream_;
  std::vector<NodeObject*> nodes_;
};

}  // namespace

Graph::Graph(Gpu& gpu, std::span<const Command> commands) {
  const ContextScope scope(gpu.context);
  const GraphBuilder builder(gpu, commands);
  GraphExecObject* executable = nullptr;
  check(api().graph_instantiate(&executable, builder.graph(), 0), "instantiate a graph");
  executable_ = {executable, {gpu.context, api().graph_exec_destroy}};
}

void run_native(Gpu& gpu, const Command& command, StreamObject* stream) {
  std::vector<void*> addresses;
  addresses.reserve(command.bindings.size());
  for (const backend::Binding& binding : command.bindings) {
    addresses.push_back(reinterpret_cast<void*>(address_of(binding)));
  }
  std::get<backend::Native>(command.action).run(NativeContext{{addresses}, stream, gpu.blas});
}

}  // namespace anymetal::cuda
