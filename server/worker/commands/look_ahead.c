#include "server/worker/commands/look_ahead.h"

#include "proto/codec/record.h"
#include "proto/protocol.h"

typedef struct coming_kernel {
    uint32_t id;
    const tk_object *module;
    CUfunction function; /* NULL once its build has been started */
} coming_kernel;

typedef struct outlook {
    tk_worker_session *session;
    coming_kernel kernels[TK_EARLY_BUILD_LIMIT];
    size_t count;
} outlook;

static void expect_kernel(outlook *self, const tk_pb_ModulePart *request)
{
    tk_object *module;
    CUfunction function;
    if (!tk_objects_find(&self->session->objects, request->module, TK_OBJECT_MODULE, &module,
                         NULL) &&
        !cu.ModuleGetFunction(&function, module->loaded.handle, request->symbol))
        self->kernels[self->count++] = (coming_kernel){request->id, module, function};
}

/* NULL if it has been launched before. */
static coming_kernel *find_kernel(outlook *self, uint32_t id)
{
    for (size_t i = self->count; i-- > 0;) {
        if (self->kernels[i].id == id)
            return &self->kernels[i];
    }
    tk_object *known;
    if (tk_objects_find(&self->session->objects, id, TK_OBJECT_KERNEL, &known, NULL) ||
        known->kernel.is_prepared)
        return NULL;
    self->kernels[self->count] = (coming_kernel){id, known->module, known->kernel.function};
    return &self->kernels[self->count++];
}

static void expect_launch(outlook *self, const tk_pb_Launch *launch)
{
    coming_kernel *kernel = find_kernel(self, launch->kernel);
    if (!kernel || !kernel->function)
        return;
    unsigned block[] = {launch->block.x, TK_MAX(launch->block.y, 1), TK_MAX(launch->block.z, 1)};
    self->session->building.module_digest = kernel->module->loaded.digest;
    cu.extension->prepare(kernel->function, block, NULL, NULL);
    kernel->function = NULL;
}

void tk_look_ahead(tk_worker_session *session)
{
    outlook self = {.session = session};
    tk_arena arena = {0};
    tk_pb_Command command;
    session->building.is_early = true;
    for (size_t i = 0;
         i < session->upcoming_count && self.count < TK_EARLY_BUILD_LIMIT &&
         !tk_record_read(tk_pb_Command_fields, session->upcoming[i], &command, &arena, NULL);
         i++) {
        if (command.which_action == tk_pb_Command_get_kernel_tag)
            expect_kernel(&self, &command.get_kernel);
        else if (command.which_action == tk_pb_Command_launch_tag)
            expect_launch(&self, &command.launch);
    }
    session->building.is_early = false;
    tk_arena_free(&arena);
}
