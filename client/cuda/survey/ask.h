/*
 * Having another process take a survey. Programs use NVML and cuDriverGetVersion before they fork
 * because these start nothing, and gRPC cannot be used in a child once its parent has used it.
 */
#ifndef TK_CLIENT_CUDA_SURVEY_ASK_H
#define TK_CLIENT_CUDA_SURVEY_ASK_H

#include "client/cuda/survey/survey.h"

#define TK_SURVEY_WITH_LOAD "--load"

/* As tk_survey_take, for a library in the drop-in's folder. Never NULL; caller frees. */
tk_survey *tk_survey_ask(bool with_load);

#endif
