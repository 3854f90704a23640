#pragma once

#include <filesystem>
#include <memory>

#include "backend/metal/gpu.h"
#include "backend/resource.h"

namespace anymetal::metal {

/// Records a `.gputrace` until the result dies.
std::unique_ptr<backend::Resource> start_capture(const Gpu& gpu, const std::filesystem::path& path);

}  // namespace anymetal::metal
