/* A recording that fails to start must cost the user no file, and must not leave the command run
 * for nothing. So opening only proves that the capture can be written. An existing file changes at
 * the commit, once the recording has started.
 */
#pragma once

#include <gio/gio.h>
#include <sys/types.h>

typedef struct _StkDestination StkDestination;

/* @path is "-" for standard output, or NULL for an unused name that starts with @target_name. A
 * new file is private to @uid, or under sudo to the caller. Only a capture or an empty file is
 * replaced.
 */
StkDestination *stk_destination_open (
    const char *path, const char *target_name, uid_t uid, gid_t gid, GError **error);
/* Without a commit, this removes whatever was created. */
void stk_destination_free (StkDestination *self);

gboolean stk_destination_commit (StkDestination *self, GError **error);
/* Writes all of a capture, and commits. Where it can, it leaves an old file until the new is whole.
 */
gboolean stk_destination_write_whole (StkDestination *self, GBytes *capture, GError **error);

/* Whether it is a file that a failed start would remove, and so may be written before the commit.
 */
gboolean stk_destination_is_new (StkDestination *self);

GOutputStream *stk_destination_get_stream (StkDestination *self);
/* NULL for standard output. */
const char *stk_destination_get_path (StkDestination *self);
/* Whether it is the same file or pipe as standard output, under whatever name. */
gboolean stk_destination_is_standard_output (StkDestination *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkDestination, stk_destination_free)
