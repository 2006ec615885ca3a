/* A path may lead to another build than the one that was recorded, and only a build id proves
 * otherwise. They are passed around in lower-case hexadecimal.
 */
#pragma once

#include <glib.h>

/* Free the result with g_free(). */
char *stk_build_id_from_bytes (const guint8 *bytes, gsize size);

gboolean stk_build_id_is_valid (const char *build_id);

/* Compares two ids, of which NULL matches nothing. Allows for perf, which pads or cuts every id to
 * 20 bytes. */
gboolean stk_build_id_matches (const char *expected, const char *actual);
