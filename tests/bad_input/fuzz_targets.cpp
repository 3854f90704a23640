#include "bad_input/fuzz_targets.h"

#include <algorithm>
#include <fstream>
#include <stdexcept>

#include "anymetal/error.h"
#include "anymetal/module.h"
#include "bundle/container.h"
#include "models/files/gguf.h"
#include "models/llama/checkpoint.h"
#include "msl/module.h"
#include "support/scratch_folder.h"

namespace anymetal::testing {
namespace {

std::filesystem::path place(const char* name, std::string_view contents) {
  static const ScratchFolder folder;
  std::filesystem::path path = folder.path() / name;
  std::filesystem::remove(path);
  if (!contents.empty()) std::ofstream(path, std::ios::binary) << contents;
  return path;
}

/// Takes off what comes before the first zero byte, and that byte.
std::string_view take_part(std::string_view& bytes) {
  const std::string_view part = bytes.substr(0, bytes.find('\0'));
  bytes.remove_prefix(std::min(part.size() + 1, bytes.size()));
  return part;
}

void feed_msl(std::string_view bytes) {
  const std::string_view text = take_part(bytes);
  const std::array<EmbeddedFile, 1> headers{{{"h", bytes}}};
  const msl::Module module(text, {}, headers);
  module.self_contained_text();
  if (module.kernels().empty()) return;
  msl::ConstantValues constants;
  for (const FunctionConstantInfo& constant : module.function_constants()) {
    if (constant.index % 8 != 7) constants[constant.index].resize(constant.type.size, std::byte{1});
  }
  const KernelInfo& kernel = module.kernels()[text.size() % module.kernels().size()];
  module.translate_for_checker(kernel, constants);
  module.translate_for_cuda(kernel, constants, {});
}

/// A sanitizer cannot tell where a mapped file ends.
void read_weights(const llm::Checkpoint& checkpoint) {
  std::vector<llm::StoredTensor> tensors{checkpoint.embedding, checkpoint.output_norm};
  for (const auto& layer : checkpoint.layers) tensors.insert(tensors.end(), {layer.query, layer.key, layer.down});
  for (const llm::StoredTensor& tensor : tensors) {
    const std::span<const std::byte> file = tensor.file->bytes();
    if (tensor.data.data() < file.data() || tensor.data.data() + tensor.data.size() > file.data() + file.size()) {
      throw std::logic_error("a tensor lies outside its file");
    }
    tensor.to_floats();
  }
}

void feed_gguf(std::string_view bytes) {
  const std::filesystem::path path = place("model-00001-of-00002.gguf", bytes);
  llm::read_gguf_settings(path);
  read_weights(llm::checkpoint_from_gguf(path));
}

/// The bytes are config.json, the index if any, and a file of tensors. If that starts with a brace, it is only the
/// header, which can then change its length, and its last number is the size of the data.
void feed_safetensors(std::string_view bytes) {
  const std::filesystem::path folder = place("config.json", take_part(bytes)).parent_path();
  const std::string_view index = take_part(bytes);
  std::string file(bytes);
  if (bytes.starts_with('{')) {
    const std::uint64_t size = bytes.size();
    file = std::string(reinterpret_cast<const char*>(&size), sizeof size) + file;
    file.append(std::strtoul(&file[file.rfind(',') + 1], nullptr, 10) % 65536, '\0');
  }
  place("model.safetensors.index.json", index);
  place("model.safetensors", index.empty() ? file : "");
  place("shard", index.empty() ? "" : file);
  read_weights(llm::checkpoint_from_hugging_face(folder));
}

/// A fuzzer cannot guess a checksum, so bytes that start with a brace are an index and binaries, which get a header.
void feed_bundle(std::string_view bytes) {
  std::string file(bytes);
  if (bytes.starts_with('{')) {
    const std::string_view index = take_part(bytes);
    file = bundle::pack({index, bytes});
  }
  Module::from_bundle(std::as_bytes(std::span(file))).bundle_entries();
}

}  // namespace

bool feed(std::string_view parser, std::string_view bytes) {
  const std::map<std::string_view, void (*)(std::string_view)> parsers{
      {"msl", feed_msl}, {"gguf", feed_gguf}, {"safetensors", feed_safetensors}, {"bundle", feed_bundle}};
  try {
    parsers.at(parser)(bytes);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace anymetal::testing
