#include "formats/io/unwrap.h"

#include <errno.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define ZSTD_WINDOW_LOG 31 /* "zstd --long=31" goes beyond the decoder's default */

const char stk_unwrap_no_memory[] = "no memory";

static void
advance (StkUnwrapStep *step, gsize n_read, gsize n_written)
{
  step->in += n_read;
  step->in_size -= n_read;
  step->out += n_written;
  step->out_size -= n_written;
}

typedef struct
{
  StkUnwrapper base;
  z_stream stream;
} Gzip;

static const char *
convert_gzip (StkUnwrapper *base, StkUnwrapStep *step)
{
  z_stream *stream = &((Gzip *) base)->stream;
  int status;

  if (base->is_whole)
    {
      /* Another member may follow, and tape-minded tools pad with zeros. */
      while (step->in_size > 0 && step->in[0] == 0)
        advance (step, 1, 0);
      if (step->in_size == 0)
        return NULL;
      inflateReset (stream);
    }

  stream->next_in = step->in;
  stream->avail_in = MIN (step->in_size, G_MAXUINT);
  stream->next_out = step->out;
  stream->avail_out = MIN (step->out_size, G_MAXUINT);
  status = inflate (stream, Z_NO_FLUSH);
  advance (step, stream->next_in - step->in, stream->next_out - step->out);
  base->is_whole = status == Z_STREAM_END;
  if (status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR)
    return NULL;
  return stream->msg != NULL ? stream->msg : zError (status);
}

static void
free_gzip (StkUnwrapper *base)
{
  inflateEnd (&((Gzip *) base)->stream);
  g_free (base);
}

static StkUnwrapper *
new_gzip (void)
{
  Gzip *self = g_new0 (Gzip, 1);

  self->base = (StkUnwrapper){ convert_gzip, free_gzip };
  if (inflateInit2 (&self->stream, GZIP_WINDOW_BITS) != Z_OK)
    g_error ("Out of memory");
  return &self->base;
}

typedef struct
{
  StkUnwrapper base;
  ZSTD_DCtx *context;
} Zstd;

static const char *
convert_zstd (StkUnwrapper *base, StkUnwrapStep *step)
{
  ZSTD_inBuffer in = { step->in, step->in_size, 0 };
  ZSTD_outBuffer out = { step->out, step->out_size, 0 };
  size_t status = ZSTD_decompressStream (((Zstd *) base)->context, &out, &in);

  if (ZSTD_getErrorCode (status) == ZSTD_error_memory_allocation)
    return stk_unwrap_no_memory;
  if (ZSTD_isError (status))
    return ZSTD_getErrorName (status);
  advance (step, in.pos, out.pos);
  if (in.pos > 0 || out.pos > 0)
    base->is_whole = status == 0;
  return NULL;
}

static void
free_zstd (StkUnwrapper *base)
{
  ZSTD_freeDCtx (((Zstd *) base)->context);
  g_free (base);
}

static StkUnwrapper *
new_zstd (void)
{
  Zstd *self = g_new0 (Zstd, 1);

  self->base = (StkUnwrapper){ convert_zstd, free_zstd };
  self->context = ZSTD_createDCtx ();
  if (self->context == NULL)
    g_error ("Out of memory");
  ZSTD_DCtx_setParameter (self->context, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG);
  return &self->base;
}

typedef struct
{
  StkUnwrapper base;
  GIConv converter;
} Utf16;

static const char *
convert_utf16 (StkUnwrapper *base, StkUnwrapStep *step)
{
  gssize status = (gssize) g_iconv (((Utf16 *) base)->converter, (char **) &step->in,
                                    &step->in_size, (char **) &step->out, &step->out_size);

  base->is_whole = step->in_size == 0;
  return status < 0 && errno == EILSEQ ? "invalid UTF-16" : NULL;
}

static void
free_utf16 (StkUnwrapper *base)
{
  g_iconv_close (((Utf16 *) base)->converter);
  g_free (base);
}

static StkUnwrapper *
new_utf16 (void)
{
  Utf16 self = { { convert_utf16, free_utf16 }, g_iconv_open ("UTF-8", "UTF-16") };

  return (gintptr) self.converter != -1 ? g_memdup2 (&self, sizeof self) : NULL;
}

static gboolean
is_zstd (const guint8 *head, gsize size)
{
  /* pzstd starts with a skippable frame. */
  return size >= 4
         && (memcmp (head, "\x28\xb5\x2f\xfd", 4) == 0
             || ((head[0] & 0xf0) == 0x50 && memcmp (head + 1, "\x2a\x4d\x18", 3) == 0));
}

StkUnwrapper *
stk_unwrapper_new (const guint8 *head, gsize size)
{
  if (size >= 2 && head[0] == 0x1f && head[1] == 0x8b)
    return new_gzip ();
  if (is_zstd (head, size))
    return new_zstd ();
  if (size >= 2 && (memcmp (head, "\xff\xfe", 2) == 0 || memcmp (head, "\xfe\xff", 2) == 0))
    return new_utf16 ();
  return NULL;
}
