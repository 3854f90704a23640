anymetal_add_layer(tensor
  call.cpp
  node.cpp
  tensor.cpp
  transfer.cpp)
