#pragma once

namespace anymetal::backend {

/// The base of objects that own something of a driver's.
class Resource {
 public:
  Resource() = default;
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  virtual ~Resource() = default;
};

}  // namespace anymetal::backend
