/* What nvidia-smi shows without arguments. */
#ifndef TK_CLIENT_CUDA_SMI_OVERVIEW_H
#define TK_CLIENT_CUDA_SMI_OVERVIEW_H

#include "client/cuda/survey/survey.h"

void tk_smi_print_overview(const tk_survey *survey, const tk_surveyed_device *const *devices,
                           size_t count);

#endif
