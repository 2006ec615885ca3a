/* Stoker may be started under a seccomp filter, as by a service manager, and the command inherits
 * that. Such a filter can't be read, and may kill for a call that it doesn't know. So a call that
 * could be one of those is first tried in a child.
 */
#pragma once

#include <glib.h>

/* Whether a process outlives @make_calls, which must be safe after fork(). */
gboolean stk_seccomp_spares (void (*make_calls) (void));
