anymetal_add_layer(program program.cpp)
