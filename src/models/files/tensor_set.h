#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "anymetal/weights.h"
#include "support/mapped_file.h"

namespace anymetal::llm {

/// A tensor in a mapped file, which it keeps open. `data` lies inside the file and has the size of the shape.
struct StoredTensor {
  std::string name;
  WeightFormat format = WeightFormat::F32;
  Shape shape;  // Row-major.
  std::span<const std::byte> data;
  std::shared_ptr<const MappedFile> file;

  /// For a tensor of rank 2.
  HostMatrix matrix() const { return {format, shape[0], shape[1], data}; }
  std::vector<float> to_floats() const;
  void evict() const { file->evict(data); }
};

/// What a file's header claims about a tensor. Nothing in it is checked yet.
struct TensorEntry {
  std::string name;
  WeightFormat format;
  std::vector<std::uint64_t> shape;  // Row-major.
  std::uint64_t offset;              // From the start of the file's data.
};

/// Throws FormatError if the entry's rows are not whole blocks, or if its size overflows.
std::uint64_t stored_bytes(const TensorEntry& entry, const std::filesystem::path& file);

/// The tensors of a model's files. A loader takes those that it uses, so that any others can be refused.
class TensorSet {
 public:
  /// `origin` is the file that messages blame for a missing tensor.
  explicit TensorSet(std::filesystem::path origin) : origin_(std::move(origin)) {}

  /// Throws FormatError for entries that reach outside the file, overlap, or repeat a name.
  void add(const std::shared_ptr<const MappedFile>& file, std::uint64_t data_start, std::vector<TensorEntry> entries);

  /// Of those that have not been taken.
  std::size_t bytes() const;

  /// Null if there is no such tensor.
  const StoredTensor* find(const std::string& name) const;

  /// Removes a tensor from the set. Throws FormatError if it is missing or has another shape.
  StoredTensor take(const std::string& name, const Shape& shape);
  void discard(const std::string& name) { tensors_.erase(name); }

  /// Throws FormatError, naming a tensor, unless all were taken.
  void require_empty() const;

 private:
  std::filesystem::path origin_;
  std::map<std::string, StoredTensor> tensors_;
};

}  // namespace anymetal::llm
