#include "models/files/tensor_set.h"

#include <algorithm>
#include <limits>

#include "models/files/refusal.h"

namespace anymetal::llm {

std::vector<float> StoredTensor::to_floats() const {
  std::vector<float> values(data.size() / block_bytes(format) * static_cast<std::size_t>(block_weights(format)));
  decode_weights(data, format, values);
  return values;
}

std::uint64_t stored_bytes(const TensorEntry& entry, const std::filesystem::path& file) {
  // Far beyond any file, yet a sum of a few such sizes in bytes cannot overflow.
  constexpr std::uint64_t max_elements = std::uint64_t{1} << 56;
  std::uint64_t elements = 1;
  for (const std::uint64_t extent : entry.shape) {
    if (extent > max_elements || __builtin_mul_overflow(elements, extent, &elements) || elements > max_elements) {
      refuse(file, "the file is damaged: tensor {} claims more than {} elements", quote(entry.name), max_elements);
    }
  }
  const auto block = static_cast<std::uint64_t>(block_weights(entry.format));
  const std::uint64_t columns = entry.shape.empty() ? 1 : entry.shape.back();
  if (columns % block != 0) {
    refuse(file, "tensor {} has rows of {} weights, but {} needs a multiple of {}", quote(entry.name), columns,
           name_of(entry.format), block);
  }
  return elements / block * block_bytes(entry.format);
}

void TensorSet::add(const std::shared_ptr<const MappedFile>& file, std::uint64_t data_start,
                    std::vector<TensorEntry> entries) {
  const std::filesystem::path& path = file->path();
  std::sort(entries.begin(), entries.end(), [](const auto& a, const auto& b) { return a.offset < b.offset; });

  // The whole extent is checked at once, so that the message for a cut file gives the size it should have.
  std::uint64_t data_size = 0;
  for (const TensorEntry& entry : entries) {
    const std::uint64_t size = stored_bytes(entry, path);
    if (entry.offset > std::numeric_limits<std::uint64_t>::max() - size) {
      refuse(path, "the file is damaged: tensor {} claims to start at byte {}", quote(entry.name), entry.offset);
    }
    if (size > 0 && entry.offset < data_size) {
      refuse(path, "the file is damaged: tensor {} overlaps another", quote(entry.name));
    }
    data_size = std::max(data_size, entry.offset + size);
  }
  require_bytes(*file, data_start, data_size, "its tensors");

  for (const TensorEntry& entry : entries) {
    StoredTensor tensor{entry.name, entry.format, Shape(entry.shape.begin(), entry.shape.end()),
                        file->bytes().subspan(data_start + entry.offset, stored_bytes(entry, path)), file};
    if (!tensors_.emplace(entry.name, std::move(tensor)).second) {
      refuse(path, "the model has two tensors named {}", quote(entry.name));
    }
  }
}

std::size_t TensorSet::bytes() const {
  std::size_t total = 0;
  for (const auto& [name, tensor] : tensors_) total += tensor.data.size();
  return total;
}

const StoredTensor* TensorSet::find(const std::string& name) const {
  const auto found = tensors_.find(name);
  return found == tensors_.end() ? nullptr : &found->second;
}

StoredTensor TensorSet::take(const std::string& name, const Shape& shape) {
  auto node = tensors_.extract(name);
  if (node.empty()) refuse(origin_, "tensor {} is missing", quote(name));
  StoredTensor& tensor = node.mapped();
  if (tensor.shape != shape) {
    refuse(tensor.file->path(), "tensor {} has shape {}, but the model's settings call for {}", quote(name),
           to_string(tensor.shape), to_string(shape));
  }
  return std::move(tensor);
}

void TensorSet::require_empty() const {
  if (tensors_.empty()) return;
  const StoredTensor& first = tensors_.begin()->second;
  const std::string others = tensors_.size() > 1 ? fmt::format(" (and {} more)", tensors_.size() - 1) : "";
  refuse(first.file->path(), "tensor {}{} belongs to a feature that is not implemented", quote(first.name), others);
}

}  // namespace anymetal::llm
