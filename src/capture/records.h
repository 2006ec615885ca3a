/* Checks the records of a capture's chunks and puts them into a builder. */
#pragma once

#include "capture/column.h"
#include "capture/layout.h"
#include "capture/reader.h"

typedef struct
{
  StkBuilder *builder;
  gboolean has_ended;
  StkCaptureWatchFunc watch; /* or NULL */
  gpointer watch_data;

  /* Room for the record at hand. */
  GByteArray *rows;
  guint64 indices[STK_CAPTURE_MAX_RECORD_ROWS];
  guint64 values[STK_CAPTURE_MAX_RECORD_ROWS];
} StkRecordDecoder;

/* A record is taken whole or not at all, so after a failure the builder is still sound. A
 * malformed record gives STK_ERROR_CORRUPT, with a message that continues "… is damaged: ".
 */
gboolean stk_record_decoder_take_chunk (StkRecordDecoder *self, StkCursor chunk, GError **error);
