anymetal_add_layer(check
  findings.cpp
  report.cpp
  suppressions.cpp)
