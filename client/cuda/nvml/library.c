#include "client/cuda/nvml/library.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "client/cuda/survey/ask.h"

/* There is no lock, which a fork could leave held. */
static tk_survey *_Atomic first;
static atomic_uint users;

nvmlReturn_t nvmlInitWithFlags(unsigned flags TK_UNUSED)
{
    if (!first) {
        tk_survey *taken = tk_survey_ask(false);
        if (taken->failure.status) {
            fprintf(stderr, "telekern: %s\n", taken->failure.message);
            free(taken);
            return NVML_ERROR_DRIVER_NOT_LOADED;
        }
        if (!atomic_compare_exchange_strong(&first, &(tk_survey *){NULL}, taken))
            free(taken);
    }
    users++;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void)
{
    return nvmlInitWithFlags(0);
}

nvmlReturn_t nvmlInit(void)
{
    return nvmlInitWithFlags(0);
}

nvmlReturn_t nvmlShutdown(void)
{
    unsigned count = users;
    while (count > 0 && !atomic_compare_exchange_weak(&users, &count, count - 1))
        continue;
    return count > 0 ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

nvmlReturn_t tk_nvml_enter(const tk_survey **survey)
{
    if (users == 0)
        return NVML_ERROR_UNINITIALIZED;
    *survey = first;
    return NVML_SUCCESS;
}

int tk_nvml_unsupported(void)
{
    return users > 0 ? NVML_ERROR_NOT_SUPPORTED : NVML_ERROR_UNINITIALIZED;
}

nvmlReturn_t tk_nvml_check_handle(nvmlDevice_t handle)
{
    const tk_survey *survey;
    nvmlReturn_t result = tk_nvml_enter(&survey);
    for (unsigned i = 0; !result && i < survey->device_count; i++) {
        if ((const void *)handle == &survey->devices[i])
            return NVML_SUCCESS;
    }
    return result ? result : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t tk_nvml_copy_text(const char *text, char *out, unsigned size)
{
    if (!out)
        return NVML_ERROR_INVALID_ARGUMENT;
    if (strlen(text) >= size)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    memcpy(out, text, strlen(text) + 1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    const tk_survey *survey;
    return tk_nvml_enter(&survey) ?: tk_nvml_copy_text(survey->driver_release, version, size);
}

nvmlReturn_t nvmlSystemGetNVMLVersion(char *version, unsigned size)
{
    const tk_survey *survey;
    nvmlReturn_t result = tk_nvml_enter(&survey);
    if (result)
        return result;
    char *text = tk_format("%s.%s", NVML_API_VERSION_STR, survey->driver_release);
    result = tk_nvml_copy_text(text, version, size);
    free(text);
    return result;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    const tk_survey *survey;
    nvmlReturn_t result = version ? tk_nvml_enter(&survey) : NVML_ERROR_INVALID_ARGUMENT;
    if (!result)
        *version = survey->cuda_version;
    return result;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *version)
{
    return nvmlSystemGetCudaDriverVersion_v2(version);
}

nvmlReturn_t nvmlSystemGetProcessName(unsigned pid, char *name, unsigned size)
{
    nvmlReturn_t result = tk_nvml_enter(&(const tk_survey *){NULL});
    if (result || !name || size == 0)
        return result ? result : NVML_ERROR_INVALID_ARGUMENT;
    char *found = tk_process_name(pid);
    result = found ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
    if (found)
        snprintf(name, size, "%s", found);
    free(found);
    return result;
}

/* Those that this library returns, in the words that programs and their users look for. */
const char *nvmlErrorString(nvmlReturn_t result)
{
    static const char *const texts[] = {
        [NVML_SUCCESS] = "Success",
        [NVML_ERROR_UNINITIALIZED] = "Uninitialized",
        [NVML_ERROR_INVALID_ARGUMENT] = "Invalid Argument",
        [NVML_ERROR_NOT_SUPPORTED] = "Not Supported",
        [NVML_ERROR_NO_PERMISSION] = "Insufficient Permissions",
        [NVML_ERROR_NOT_FOUND] = "Not Found",
        [NVML_ERROR_INSUFFICIENT_SIZE] = "Insufficient Size",
        [NVML_ERROR_DRIVER_NOT_LOADED] = "Driver Not Loaded",
        [NVML_ERROR_FUNCTION_NOT_FOUND] = "Function Not Found",
        [NVML_ERROR_GPU_IS_LOST] = "GPU is lost",
        [NVML_ERROR_ARGUMENT_VERSION_MISMATCH] = "Argument Version Mismatch",
    };
    return (unsigned)result < TK_COUNT(texts) && texts[result] ? texts[result] : "Unknown Error";
}
