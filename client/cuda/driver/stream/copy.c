#include "client/cuda/driver/stream/copy.h"

#include <string.h>

/* How much of a copy passes through this process, or through a spare buffer, at a time. */
#define RELAY_SIZE (16 * TK_MIB)

typedef tk_status row_action(const tk_copy_work *copy, uintptr_t to, uintptr_t from,
                             tk_stream *stream, tk_error *error);

/* CUDA leaves overlapping copies undefined, and yet programs rely on memmove's result. */
static bool goes_backwards(const tk_copy_work *copy)
{
    return copy->to.buffer == copy->from.buffer && copy->to.start > copy->from.start;
}

static tk_status for_each_row(const tk_copy_work *copy, row_action *act, tk_stream *stream,
                              tk_error *error)
{
    tk_status status = TK_OK;
    size_t count = copy->box.depth * copy->box.height;
    for (size_t i = 0; !status && i < count; i++) {
        size_t row = goes_backwards(copy) ? count - 1 - i : i;
        size_t z = row / copy->box.height, y = row % copy->box.height;
        status = act(copy, copy->to.start + z * copy->to.slice_pitch + y * copy->to.pitch,
                     copy->from.start + z * copy->from.slice_pitch + y * copy->from.pitch, stream,
                     error);
    }
    return status;
}

/* For a row that overlaps its source. */
static tk_status shift_row(const tk_copy_work *copy, uintptr_t to, uintptr_t from,
                           tk_stream *stream, tk_error *error)
{
    size_t width = copy->box.width;
    tk_buffer *spare = NULL;
    tk_status status =
        tk_buffer_allocate(copy->to.device->session, TK_MIN(width, RELAY_SIZE), &spare, error);
    for (size_t done = 0; !status && done < width; done += RELAY_SIZE) {
        size_t size = TK_MIN(width - done, RELAY_SIZE);
        size_t offset = to > from ? width - done - size : done;
        status = tk_copy(spare, 0, copy->from.buffer, from + offset, size, stream, error);
        if (!status)
            status = tk_copy(copy->to.buffer, to + offset, spare, 0, size, stream, error);
    }
    tk_buffer_free(spare);
    return status;
}

static tk_status queue_row(const tk_copy_work *copy, uintptr_t to, uintptr_t from,
                           tk_stream *stream, tk_error *error)
{
    size_t size = copy->box.width;
    if (copy->pattern_size)
        return tk_set(copy->to.buffer, to, size, &copy->pattern, copy->pattern_size, stream, error);
    if (!copy->from.buffer)
        return tk_upload(copy->to.buffer, to, (const void *)from, size, stream, error);
    if (!copy->to.buffer)
        return tk_download((void *)to, copy->from.buffer, from, size, stream, error);
    if (copy->to.device && copy->to.buffer == copy->from.buffer && to < from + size &&
        from < to + size)
        return to == from ? TK_OK : shift_row(copy, to, from, stream, error);
    return tk_copy(copy->to.buffer, to, copy->from.buffer, from, size, stream, error);
}

tk_status tk_copy_queue(const tk_copy_work *copy, tk_stream *stream, tk_error *error)
{
    return for_each_row(copy, queue_row, stream, error);
}

static tk_status do_row_on_host(const tk_copy_work *copy, uintptr_t to, uintptr_t from,
                                tk_stream *stream TK_UNUSED, tk_error *error TK_UNUSED)
{
    if (!copy->pattern_size)
        memmove((void *)to, (const void *)from, copy->box.width);
    for (size_t at = 0; copy->pattern_size && at < copy->box.width; at += copy->pattern_size)
        memcpy((void *)(to + at), &copy->pattern, copy->pattern_size);
    return TK_OK;
}

static tk_status relay_row(const tk_copy_work *copy, uintptr_t to, uintptr_t from,
                           tk_stream *stream TK_UNUSED, tk_error *error)
{
    tk_status status = TK_OK;
    void *piece = tk_alloc(TK_MIN(copy->box.width, RELAY_SIZE), 1);
    for (size_t done = 0; !status && done < copy->box.width; done += RELAY_SIZE) {
        size_t size = TK_MIN(copy->box.width - done, RELAY_SIZE);
        status = tk_download(piece, copy->from.buffer, from + done, size, NULL, error);
        if (!status)
            status = tk_stream_wait(copy->from.device->session, NULL, error);
        if (!status)
            status = tk_upload(copy->to.buffer, to + done, piece, size, NULL, error);
    }
    free(piece);
    return status;
}

CUresult tk_copy_by_client(const tk_copy_work *copy)
{
    tk_error error;
    tk_cuda_device *last = copy->to.device ? copy->to.device : copy->from.device;
    row_action *act = !last                                            ? do_row_on_host
                      : copy->from.device && copy->from.device != last ? relay_row
                                                                       : queue_row;
    tk_status status = for_each_row(copy, act, NULL, &error);
    if (!status && last)
        status = tk_stream_wait(last->session, NULL, &error);
    return tk_cuda_check(NULL, status, &error);
}
