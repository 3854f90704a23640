#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "anymetal/call.h"
#include "anymetal/tensor.h"
#include "runtime/immediate_work.h"

namespace anymetal::tensor {

class Formula;

/// What a tensor and its views share. One made during a trace never has a buffer: its program knows where it lies.
struct Storage {
  Device device;
  std::size_t size;
  std::optional<Buffer> buffer;
};

struct NodeOperand {
  Tensor tensor;
  Access access;
};

/// One step of work, which an op or a kernel call hands to the current sink.
struct Node {
  std::string_view name;  ///< It outlives the node.
  /// All the memory that the step touches, its outputs included.
  std::vector<NodeOperand> operands;
  /// `buffers[i]` is the memory of `operands[i]`.
  std::function<void(const Encoder& encoder, std::span<const Buffer> buffers)> encode_with;
  /// What an element-wise step computes, so that it can be fused with others.
  std::shared_ptr<const Formula> formula = {};
};

/// While a Trace exists, it collects the nodes of the thread that made it, which would otherwise run at once.
class Trace {
 public:
  /// With no device, the first tensor or node decides.
  explicit Trace(std::optional<Device> device);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  /// Null if this thread is not tracing.
  static Trace* current();

  void add(const Device& device, Node node);
  /// A storage with no buffer yet.
  std::shared_ptr<Storage> declare(const Device& device, std::size_t size);

  /// Throws ArgumentError for a tensor of another trace.
  void require_known(const Tensor& tensor) const;

  /// A storage that was filled from the host.
  void note_upload(std::shared_ptr<Storage> storage) { uploads_.push_back(std::move(storage)); }

  const std::optional<Device>& device() const { return device_; }
  std::vector<Node> take_nodes() { return std::move(nodes_); }
  const std::vector<std::shared_ptr<Storage>>& declared() const { return declared_; }
  const std::vector<std::shared_ptr<Storage>>& uploads() const { return uploads_; }

 private:
  void require_device(const Device& device, std::string_view role);

  std::optional<Device> device_;
  runtime::ImmediateWork forbidden_{false};
  std::vector<Node> nodes_;
  std::vector<std::shared_ptr<Storage>> declared_;
  std::unordered_set<const Storage*> known_;
  std::vector<std::shared_ptr<Storage>> uploads_;
};

/// Encodes the node on the calling thread's stream, or adds it to the thread's trace.
void emit(const Device& device, Node node);

/// `call` without its checks: a tensor may have any type, and a strided one is bound from its lowest element to its
/// highest.
void emit_dispatch(const Pipeline& pipeline, const std::vector<Operand>& operands, const Launch& launch);

[[noreturn]] void refuse_traced_tensor();

}  // namespace anymetal::tensor
