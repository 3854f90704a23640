#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace anymetal::llm {

/// The settings of a GGUF or JSON file. A getter throws FormatError, naming the file and the key, for a value of the
/// wrong type or range, and for a missing one that has no fallback.
class Metadata {
 public:
  /// A value that nothing reads, of which only the presence is kept.
  struct Skipped {
    bool operator==(const Skipped&) const = default;
  };
  using Scalar = std::variant<Skipped, bool, std::int64_t, double, std::string>;
  using List = std::vector<Scalar>;
  using Section = std::shared_ptr<const Metadata>;
  using Value = std::variant<Scalar, List, Section>;

  /// `prefix` comes before each key in messages.
  explicit Metadata(std::filesystem::path file, std::string prefix = {})
      : file_(std::move(file)), prefix_(std::move(prefix)) {}

  /// Throws FormatError for a key that is already there.
  void add(const std::string& key, Value value);

  /// Such a key counts as missing, except to `is_null`.
  void add_null(const std::string& key) { nulls_.insert(key); }

  const std::filesystem::path& file() const { return file_; }
  bool contains(std::string_view key) const { return values_.contains(key); }
  bool is_null(std::string_view key) const { return nulls_.contains(key); }
  const std::map<std::string, Value, std::less<>>& values() const { return values_; }

  /// From 1 to 2^31 - 1, so that the product of two cannot overflow.
  std::int64_t count(std::string_view key, std::optional<std::int64_t> fallback = {}) const;
  /// Positive and finite.
  double number(std::string_view key, std::optional<double> fallback = {}) const;
  bool flag(std::string_view key, bool fallback) const;
  std::string text(std::string_view key, const std::optional<std::string>& fallback = {}) const;
  /// One integer or a list of them, each in [0, limit). Empty if the key is missing.
  std::vector<std::int64_t> indices(std::string_view key, std::int64_t limit) const;
  /// Null if the key is missing.
  const Metadata* section(std::string_view key) const;

  /// Refuses the setting unless it is missing, is `supported`, or is a list of nothing else.
  void allow_value(std::string_view key, const Scalar& supported) const;
  /// Refuses the setting if it is there at all.
  void forbid(std::string_view key) const;
  /// Refuses every setting whose key is `prefix` and then anything but one of `known`.
  void allow_keys(std::string_view prefix, std::initializer_list<std::string_view> known) const;

  /// Throws FormatError: "'file': 'key' is value, but " and then `rule`.
  [[noreturn]] void refuse_value(std::string_view key, std::string_view rule) const;

 private:
  template <class T>
  const T* scalar(std::string_view key) const;
  List as_list(std::string_view key) const;

  std::filesystem::path file_;
  std::string prefix_;
  std::map<std::string, Value, std::less<>> values_;
  std::set<std::string, std::less<>> nulls_;
};

}  // namespace anymetal::llm
