/* A recorder that kept binaries open or mapped would fill the disk of a build that makes and
 * deletes them, and keep file systems from being unmounted. Yet it needs their tables after they
 * are gone. So it copies the parts that it may need, and reads the rest through the path for as
 * long as that leads to the same file. All copies share one budget, for which the oldest are
 * dropped.
 *
 * Add the parts on one thread; from then on any thread may read.
 */
#pragma once

#include <glib.h>
#include <sys/stat.h>

typedef struct _StkFileCopy StkFileCopy;

/* @status is that of the file, which @path leads to. */
StkFileCopy *stk_file_copy_new (const char *path, const struct stat *status);
void stk_file_copy_free (StkFileCopy *self);

/* Whether this file's share of the budget has room for @size more bytes. */
gboolean stk_file_copy_has_room (const StkFileCopy *self, guint64 size);
/* Takes @bytes, which are those at @offset. */
void stk_file_copy_add (StkFileCopy *self, guint64 offset, GBytes *bytes);

gboolean stk_file_copy_read (StkFileCopy *self, guint64 offset, void *buffer, gsize size);
