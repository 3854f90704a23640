# Whole models are tested from tests/python/llm, where the file formats' own packages write them.
anymetal_add_test(models_test SOURCES rope_test.cpp sampler_test.cpp LIBRARIES anymetal_llm)
target_compile_options(models_test PRIVATE -O0)
