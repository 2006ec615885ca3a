/* Finds the agent's file, in an installation under any prefix or in the build tree. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* Returns an absolute path, or NULL with @error set. */
char *stk_agent_find_file (GError **error);

/* Judges by the modes of the file and its folders alone. */
gboolean stk_agent_file_is_readable_by (const char *path, uid_t uid, gid_t gid);
