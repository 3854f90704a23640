#!/bin/sh
# Runs a compile command with another compiler: swap_compiler.sh "NEW COMPILER" OLD_COMPILER ARGUMENT...
compiler=$1
shift 2
exec $compiler "$@"
