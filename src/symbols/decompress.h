/* Debug sections are often compressed, and their stated sizes come from the file. These inflate
 * them within a limit. Thread-safe.
 */
#pragma once

#include <glib.h>

/* These succeed only if the input fills @output exactly. */
gboolean stk_decompress_zlib (const void *input, gsize input_size, void *output, gsize output_size);
gboolean stk_decompress_zstd (const void *input, gsize input_size, void *output, gsize output_size);

/* Returns NULL if @input is damaged or holds more than @max_size bytes. */
GBytes *stk_decompress_xz (GBytes *input, gsize max_size);
