anymetal_add_layer(strict
  assertions.cpp
  clang.cpp
  clang_log.cpp
  declared_names.cpp
  judge.cpp
  lint.cpp
  obstacles.cpp
  opencl.cpp
  reasons.cpp
  strict.cpp)
anymetal_compile_alone(anymetal_strict assertions.cpp clang_log.cpp)

anymetal_embed(anymetal_strict anymetal::strict prelude
  prelude/arguments.h
  prelude/containers.h
  prelude/cooperation.h
  prelude/functions.h
  prelude/scalars.h
  prelude/traits.h
  prelude/vectors.h)
