find_package(nlohmann_json 3.9 REQUIRED)

# A client of the core library: it sees the public headers and src/support, and no other layer.
add_library(anymetal_llm
  files/gguf.cpp
  files/json.cpp
  files/metadata.cpp
  files/refusal.cpp
  files/safetensors.cpp
  files/tensor_set.cpp
  llama/checkpoint.cpp
  llama/from_gguf.cpp
  llama/from_hugging_face.cpp
  llama/rope.cpp
  llama/transformer.cpp
  context.cpp
  model.cpp
  sampler.cpp
  sequence.cpp)
add_library(anymetal::llm ALIAS anymetal_llm)
anymetal_configure_target(anymetal_llm)
anymetal_compile_alone(anymetal_llm llama/from_gguf.cpp)
target_link_libraries(anymetal_llm PUBLIC anymetal PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
