# Stands in for Metal and the Objective-C runtime, beneath an unchanged metal-cpp. It is for tests only.
find_library(BLOCKS_RUNTIME_LIBRARY BlocksRuntime REQUIRED)

add_library(metal_emulator STATIC
  autorelease_pool.cpp blit_encoder.cpp buffer.cpp buffer_memory.cpp capture.cpp classes.cpp command.cpp
  command_buffer.cpp command_queue.cpp compile_options.cpp compute_encoder.cpp data_type.cpp device.cpp encoder.cpp
  event.cpp exit_check.cpp foundation.cpp function.cpp history.cpp library.cpp lock.cpp messages.cpp method.cpp
  object.cpp pipeline.cpp reflection.cpp scheduler.cpp settings.cpp step.cpp system.cpp violations.cpp)
anymetal_configure_target(metal_emulator)
anymetal_compile_alone(metal_emulator reflection.cpp)
# Optimising further would add more to the build than it takes from the tests.
target_compile_options(metal_emulator PRIVATE -O1)
target_link_libraries(metal_emulator PUBLIC anymetal ${BLOCKS_RUNTIME_LIBRARY} Threads::Threads)
