/* Stoker may run from any prefix, or from its build tree, and must preload the agent that belongs
 * to it. This finds that file. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* Returns an absolute path, or NULL with @error set. */
char *stk_agent_find_file (GError **error);

/* Judges by the modes of the file and its folders alone. */
gboolean stk_agent_file_is_readable_by (const char *path, uid_t uid, gid_t gid);
