#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "msl/preprocessor.h"
#include "msl/wave/measures.h"

namespace anymetal::msl::on_wave {

/// The files of one run. Wave makes paths absolute, so it knows each file by a made-up path.
class Files {
 public:
  Files(SourceFile main, std::vector<SourceFile>& files, const FindInclude& find) : files_(files), find_(find) {
    add(std::move(main));
  }

  static std::string path_of(std::size_t index) { return "/anymetal-source-" + std::to_string(index); }

  /// A path that is not ours comes from a `#line`.
  std::uint32_t index_of(const std::string& path) {
    if (const auto found = by_path_.find(path); found != by_path_.end()) return found->second;
    return path.starts_with('<') ? 0 : add({path, ""});
  }

  std::optional<std::string> locate(const std::string& name, const std::string& includer, bool quoted) {
    std::optional<SourceFile> file = find_(name, files_[index_of(includer)].name, quoted);
    ExpansionMeter::look_for_file(file ? file->text.size() : 0);
    if (!file) return std::nullopt;
    return path_of(add(std::move(*file)));
  }

  std::string load(const std::string& path) {
    std::string text = text_for_wave(files_[index_of(path)].text);
    if (const auto known = token_counts_.find(path); known != token_counts_.end()) {
      ExpansionMeter::read_again(known->second, text.size());
    } else {
      token_counts_[path] = measure_file(text, path, meter, place);
    }
    return text;
  }

  std::vector<SourceFile::Stretch>& stretches_of(std::uint32_t index) { return files_[index].stretches; }

  ExpansionMeter meter;
  Position place{path_of(0).c_str()};  ///< Of the work at hand, for errors that come with none.

 private:
  std::uint32_t add(SourceFile file) {
    const auto [entry, is_new] = by_name_.try_emplace(file.name, files_.size());
    const std::uint32_t index = entry->second;
    if (is_new) {
      files_.push_back({file.name, ""});
      by_path_.emplace(path_of(index), index);
    }
    if (files_[index].text.empty()) files_[index].text = std::move(file.text);
    return index;
  }

  std::vector<SourceFile>& files_;
  const FindInclude& find_;
  std::map<std::string, std::uint32_t> by_name_;
  std::map<std::string, std::uint32_t> by_path_;
  std::map<std::string, std::size_t> token_counts_;
};

}  // namespace anymetal::msl::on_wave
