/* A capture may be damaged or come from a newer Stoker, while every query trusts a profile's ids.
 * So each record is checked against the schema on its way into the builder.
 */
#pragma once

#include "capture/changes.h"
#include "capture/column.h"
#include "capture/layout.h"

typedef struct
{
  StkChangeQueue *changes;
  guint64 n_rows[STK_N_TABLES]; /* so far, with the unwritten row 0 */
  StkProfileInfo info;
  gboolean has_ended;
  gboolean has_met_newer; /* a table or a value that this Stoker does not know */
  gboolean (*on_record) (gpointer data, gsize n_made, GError **error); /* or NULL */
  gpointer on_record_data;

  /* Room for the record at hand. */
  gsize n_made;
  guint64 indices[STK_CAPTURE_MAX_RECORD_ROWS];
  guint64 values[STK_CAPTURE_MAX_RECORD_ROWS];
} StkRecordDecoder;

/* @builder must be new. */
void stk_record_decoder_init (StkRecordDecoder *self, StkBuilder *builder);
void stk_record_decoder_clear (StkRecordDecoder *self);

/* A record is taken whole or not at all, so after a failure the builder is still sound. A
 * malformed record gives STK_ERROR_CORRUPT, with a message that continues "… is damaged: ".
 */
gboolean stk_record_decoder_take_chunk (StkRecordDecoder *self, StkCursor chunk, GError **error);
