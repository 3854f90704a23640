anymetal_add_layer(program
  arena.cpp
  compiled_function.cpp
  dead_work.cpp
  inlining.cpp
  interface.cpp
  neighbours.cpp
  program.cpp)
