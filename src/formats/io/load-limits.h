/* A small file can ask for any amount of memory and time. Past a limit, loading fails with
 * STK_ERROR_LIMIT. */
#pragma once

#include <glib.h>

#define STK_LIMIT_LINE_BYTES (256U << 20) /* also of a JSON string or a pprof record */
#define STK_LIMIT_STACK_DEPTH (1U << 20)  /* frames in one stack, with the inlined ones */
#define STK_LIMIT_INLINE_DEPTH 1024U      /* functions in one frame */
#define STK_LIMIT_METRICS 4096U
#define STK_LIMIT_SUPPRESSIONS 4096U
#define STK_LIMIT_JSON_DEPTH (1U << 19)     /* V8's trees nest twice for each frame */
#define STK_LIMIT_EXPANSION 4096U           /* unpacked bytes for each packed one, */
#define STK_LIMIT_FREE_EXPANSION (1U << 30) /* once there are this many */

gboolean stk_check_stack_depth (gsize depth, GError **error);
gboolean stk_check_inline_depth (gsize depth, GError **error);
