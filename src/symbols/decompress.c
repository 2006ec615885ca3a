#include "symbols/decompress.h"

#include <lzma.h>
#include <zstd.h>

#ifdef HAVE_LIBDEFLATE
#include <libdeflate.h>
#else
#include <zlib.h>
#endif

gboolean
stk_decompress_zlib (const void *input, gsize input_size, void *output, gsize output_size)
{
#ifdef HAVE_LIBDEFLATE
  struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor ();
  gboolean ok =
      decompressor != NULL
      && libdeflate_zlib_decompress (decompressor, input, input_size, output, output_size, NULL)
             == LIBDEFLATE_SUCCESS;

  libdeflate_free_decompressor (decompressor);
  return ok;
#else
  uLongf size = output_size;

  return uncompress (output, &size, input, input_size) == Z_OK && size == output_size;
#endif
}

gboolean
stk_decompress_zstd (const void *input, gsize input_size, void *output, gsize output_size)
{
  return ZSTD_decompress (output, output_size, input, input_size) == output_size;
}

GBytes *
stk_decompress_xz (GBytes *input, gsize max_size)
{
  g_autoptr (GByteArray) output = g_byte_array_new ();
  lzma_stream stream = LZMA_STREAM_INIT;
  lzma_ret status = lzma_stream_decoder (&stream, max_size, 0);

  stream.next_in = g_bytes_get_data (input, &stream.avail_in);
  while (status == LZMA_OK && stream.total_out < max_size)
    {
      g_byte_array_set_size (output, MIN (max_size, 2 * stream.total_out + 65536));
      stream.next_out = output->data + stream.total_out;
      stream.avail_out = output->len - stream.total_out;
      status = lzma_code (&stream, LZMA_FINISH);
    }
  g_byte_array_set_size (output, stream.total_out);
  lzma_end (&stream);

  return status == LZMA_STREAM_END ? g_byte_array_free_to_bytes (g_steal_pointer (&output)) : NULL;
}
