/*
 * Many programs ignore a launch's status. So when Telekern drops work that a GPU would have done,
 * the next call that waits for the device fails too. The driver keeps that state for the runtimes.
 */
#ifndef TK_CUDA_DROPPED_WORK_H
#define TK_CUDA_DROPPED_WORK_H

#include "client/cuda/entry_points.h"

/* Takes the result of a call that should have queued work, and returns it. */
TK_EXPORTED int tk_cuda_note_unqueued(int result);

/* For a function that is refused as a whole, of which only the name is known. */
TK_EXPORTED void tk_cuda_note_refused(const char *function);

#endif
