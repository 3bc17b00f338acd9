/* Where the drop-in's files are in an installation. They are off every path but those of `exec`. */
#ifndef TK_CLIENT_LIB_DROP_IN_FILES_H
#define TK_CLIENT_LIB_DROP_IN_FILES_H

#define TK_DROP_IN_FOLDER "lib/telekern-cuda"
#define TK_DROP_IN_AUDIT "libtelekern_audit.so"

#endif
