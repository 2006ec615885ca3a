/* What a file may ask for. Past a limit, loading fails with STK_ERROR_LIMIT. */
#pragma once

#define STK_LIMIT_LINE_BYTES (256U << 20)   /* also of a JSON string or a pprof record */
#define STK_LIMIT_STACK_DEPTH (1U << 20)    /* frames in one stack */
#define STK_LIMIT_JSON_DEPTH (1U << 19)     /* V8's trees nest twice for each frame */
#define STK_LIMIT_EXPANSION 4096U           /* unpacked bytes for each packed one, */
#define STK_LIMIT_FREE_EXPANSION (1U << 30) /* once there are this many */
