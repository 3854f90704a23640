#pragma once

// Language models. CMake: anymetal::llm.
#include "anymetal/llm/config.h"
#include "anymetal/llm/context.h"
#include "anymetal/llm/model.h"
#include "anymetal/llm/sampler.h"
