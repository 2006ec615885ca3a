/* A limit on a process may be set by its control group or by any above it, in either version of
 * the hierarchy. This lists the folders in which to look.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* @pid 0 is this process. @controller is its name in version 1, such as "memory". A container sees
 * its own group as the root, so some of the folders may not exist.
 */
GStrv stk_cgroup_list_folders (pid_t pid, const char *controller);

/* The text of a group's file, which is empty if there is none. */
char *stk_cgroup_read (const char *folder, const char *name);
