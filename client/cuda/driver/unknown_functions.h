/* Stand-ins for the functions of a CUDA that is newer than this library. */
#ifndef TK_CLIENT_CUDA_DRIVER_UNKNOWN_FUNCTIONS_H
#define TK_CLIENT_CUDA_DRIVER_UNKNOWN_FUNCTIONS_H

/* A function that refuses every call under this name; NULL once there have been too many names. */
void *tk_unknown_function(const char *name);

#endif
