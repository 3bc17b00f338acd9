/* This uses only Python's stable ABI, so one build serves every Python. */
#include "client/cuda/audit/cython.h"

#include <sys/mman.h>
#include <sys/types.h>

#include "client/cuda/audit/names.h"
#include "client/cuda/audit/program.h"
#include "client/cuda/audit/slots.h"

#define CALL(result, function, parameters, ...) \
    ((result(*) parameters)tk_program_symbol(#function))(__VA_ARGS__)

/* A PyModuleDef_Slot. Python knows five kinds. */
typedef struct step {
    int kind;
    void *value;
} step;
enum {
    STEP_EXEC = 2,
    STEP_LIMIT = 16
};

/* A PyModuleDef, after the header that every object has. */
typedef struct definition {
    void *before_steps[7];
    step *steps;
} definition;

/* The names that CUDA 12's header turns into those of second versions. */
static const char *const second_versions[] = {
    "cudaGetDeviceProperties", "cudaSignalExternalSemaphoresAsync", "cudaStreamGetCaptureInfo",
    "cudaWaitExternalSemaphoresAsync"};

static void *(*initialise)(void);

static void *attribute(void *object, const char *name)
{
    void *value = CALL(void *, PyObject_GetAttrString, (void *, const char *), object, name);
    if (!value)
        CALL(void, PyErr_Clear, (void));
    return value;
}

static void release(void *object)
{
    CALL(void, Py_DecRef, (void *), object);
}

/* The bindings then use a second copy of the runtime, built with --default-stream per-thread. */
static bool is_per_thread(void)
{
    const char *value =
        CALL(char *, getenv, (const char *), "CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM");
    return value && *value && strcmp(value, "0") != 0;
}

static bool write_jump(void *entry, const char *name, bool is_12)
{
    const char *library = is_12 ? "libcudart.so.12" : "libcudart.so.13";
    const char *version = "";
    for (size_t i = 0; is_12 && i < TK_COUNT(second_versions); i++)
        version = strcmp(name, second_versions[i]) == 0 ? "_v2" : version;

    static const char *const forms[] = {"_ptsz", "_ptds", ""};
    char symbol[128];
    for (size_t i = is_per_thread() ? 0 : 2; i < TK_COUNT(forms); i++) {
        if (TK_JOIN(symbol, name, version, forms[i]) && *forms[i] &&
            tk_program_lookup(library, symbol))
            break;
    }
    char jump[TK_JUMP_SIZE];
    return entry && (uintptr_t)entry % TK_FUNCTION_ALIGNMENT == 0 &&
           tk_write_jump(jump, library, symbol, strlen(symbol)) &&
           tk_overwrite((uintptr_t)entry, jump, sizeof jump, PROT_READ | PROT_EXEC);
}

/* The functions are changed and not the capsules, whose pointers other modules may have copied. */
static void write_jumps(void *capsules)
{
    bool is_12 =
        CALL(void *, PyDict_GetItemString, (void *, const char *), capsules, "cudaMemAdvise_v2");
    const tk_replacement *runtime = tk_replacement_for("libcudart.so.13");
    void *key;
    void *capsule;
    for (ssize_t at = 0; CALL(int, PyDict_Next, (void *, ssize_t *, void **, void **), capsules,
                              &at, &key, &capsule);) {
        const char *name = CALL(char *, PyUnicode_AsUTF8AndSize, (void *, ssize_t *), key, NULL);
        const char *type = CALL(char *, PyCapsule_GetName, (void *), capsule);
        void *entry = CALL(void *, PyCapsule_GetPointer, (void *, const char *), capsule, type);
        if (name && tk_is_function_of(runtime, name) && !write_jump(entry, name, is_12))
            TK_AUDIT_SAY("cannot redirect ", name, " in cyruntime");
    }
    CALL(void, PyErr_Clear, (void));
}

int tk_redirect_cython_runtime(void *module)
{
    void *capsules = attribute(module, "__pyx_capi__");
    if (capsules)
        write_jumps(capsules);
    release(capsules);
    return 0;
}

/* A Python without the global lock has a larger header. */
static definition *definition_in(char *object)
{
    void *size = attribute(tk_program_symbol("PyBaseObject_Type"), "__basicsize__");
    long header_size = CALL(long, PyLong_AsLong, (void *), size);
    release(size);
    return (definition *)(object + header_size);
}

/* It returns either the module, or a definition with steps that Python is yet to take. */
static void *initialise_and_redirect(void)
{
    static step steps[STEP_LIMIT];
    void *made = initialise();
    void *type = made ? CALL(void *, PyObject_Type, (void *), made) : NULL;
    release(type);
    if (type != tk_program_symbol("PyModuleDef_Type")) {
        if (made)
            tk_redirect_cython_runtime(made);
        return made;
    }
    definition *module = definition_in(made);
    size_t count = 0;
    while (module->steps && module->steps[count].kind)
        count++;
    if (module->steps && module->steps != steps && count + 2 <= STEP_LIMIT) {
        memcpy(steps, module->steps, count * sizeof *steps);
        steps[count] = (step){STEP_EXEC, (void *)tk_redirect_cython_runtime};
        module->steps = steps;
    }
    return made;
}

/* A process can import only one module of that name. */
void tk_watch_cython_runtime(const tk_object *object)
{
    Elf64_Sym *symbol = initialise ? NULL : tk_object_find(object, "PyInit_cyruntime");
    if (!symbol)
        return;
    *(void **)&initialise = (void *)(object->base + symbol->st_value);
    tk_object_redefine(object, symbol, (void *)initialise_and_redirect);
}
