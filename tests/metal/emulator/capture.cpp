#include "capture.h"

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "command_buffer.h"
#include "foundation.h"
#include "method.h"

namespace anymetal::metal_emulator {
namespace {

constexpr long trace_document = 2;

struct CaptureDescriptor final : Object {
  CaptureDescriptor() : Object(type()) {}

  void set_subject(Object* object) { subject = object != nullptr ? share(*object) : nullptr; }
  void set_destination(long value) { destination = value; }
  void set_url(const Url* url) { path = url != nullptr ? url->path : ""; }

  static const Class& type() {
    static const Class& type = define_class("MTLCaptureDescriptor", Lifetime::transient,
                                            {method<&CaptureDescriptor::set_subject>("setCaptureObject:"),
                                             method<&CaptureDescriptor::set_destination>("setDestination:"),
                                             method<&CaptureDescriptor::set_url>("setOutputURL:")});
    return type;
  }

  std::shared_ptr<Object> subject;
  long destination = 1;
  std::string path;
};

class CaptureManager final : public Object {
 public:
  CaptureManager() : Object(type()) {}

  std::uint64_t current() const { return is_capturing() ? started_ : 0; }

  void record(const CommandBuffer& commands) {
    if (subject_.get() != &commands.gpu && subject_.get() != &commands.queue()) return;
    std::fputs("command buffer\n", file_);
    for (const auto& step : commands.steps()) {
      if (step->kind == Step::Kind::wait) fmt::print(file_, "  wait for {}\n", step->value);
      if (step->kind == Step::Kind::signal) fmt::print(file_, "  signal {}\n", step->value);
      for (const Command& command : step->commands) fmt::print(file_, "  {}\n", describe(command));
    }
  }

 private:
  static bool supports(long destination) { return destination == trace_document && settings().capture_allowed; }
  bool is_capturing() const { return file_ != nullptr; }

  bool start(const CaptureDescriptor& descriptor, Handle** error) {
    constexpr long not_supported = 1, already_capturing = 2, invalid_descriptor = 3;
    const auto refuse = [&](long code, const std::string& reason) { return fail_with(error, code, reason) != nullptr; };
    if (!supports(descriptor.destination)) return refuse(not_supported, "Capturing is not supported.");
    if (is_capturing()) return refuse(already_capturing, "Already capturing.");
    const Object* subject = descriptor.subject.get();
    if (dynamic_cast<const Gpu*>(subject) == nullptr && dynamic_cast<const CommandQueue*>(subject) == nullptr) {
      return refuse(invalid_descriptor, "The capture object must be a device or a command queue.");
    }
    if (descriptor.path.empty()) return refuse(invalid_descriptor, "A trace document needs an output URL.");
    file_ = std::fopen(descriptor.path.c_str(), "wxe");
    if (file_ == nullptr)
      return refuse(invalid_descriptor, fmt::format("Cannot create {}: {}", descriptor.path, std::strerror(errno)));
    std::fputs("A capture by the Metal emulator (not a GPU). Xcode cannot open it.\n", file_);
    subject_ = descriptor.subject;
    ++started_;
    return true;
  }

  void stop() {
    if (is_capturing()) std::fclose(std::exchange(file_, nullptr));
    subject_.reset();
  }

  static const Class& type() {
    static const Class& type =
        define_class("MTLCaptureManager", Lifetime::singleton,
                     {method<&supports>("supportsDestination:"), method<&CaptureManager::is_capturing>("isCapturing"),
                      method<&CaptureManager::start>("startCaptureWithDescriptor:error:"),
                      method<&CaptureManager::stop>("stopCapture")});
    return type;
  }

  std::FILE* file_ = nullptr;
  std::shared_ptr<Object> subject_;
  std::uint64_t started_ = 0;
};

struct SharedManager {
  std::shared_ptr<CaptureManager> manager = std::make_shared<CaptureManager>();
};

}  // namespace

Handle* new_capture_descriptor() {
  return allocate<CaptureDescriptor>();
}

Handle* shared_capture_manager() {
  return borrowed(immortal<SharedManager>().manager);
}

std::uint64_t current_capture() {
  return immortal<SharedManager>().manager->current();
}

void record_in_capture(std::uint64_t created_in, const CommandBuffer& commands) {
  if (created_in != 0 && created_in == current_capture()) immortal<SharedManager>().manager->record(commands);
}

}  // namespace anymetal::metal_emulator
