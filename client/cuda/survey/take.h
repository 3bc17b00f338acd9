/* Taking a survey in this process, which is then connected to the server. */
#ifndef TK_CLIENT_CUDA_SURVEY_TAKE_H
#define TK_CLIENT_CUDA_SURVEY_TAKE_H

#include "client/cuda/survey/survey.h"

/* A CPU device's utilization is only known `with_load`, which may take a sixth of a second. */
void tk_survey_take(bool with_load, tk_survey *survey);

#endif
