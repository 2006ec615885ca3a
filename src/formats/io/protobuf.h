/* The wire format of protocol buffers, as far as pprof uses it. */
#pragma once

#include <glib.h>

#include "base/cursor.h"

typedef struct
{
  guint64 number;
  gboolean has_body; /* else it has a value */
  guint64 value;
  StkCursor body;
} StkProtoField;

/* A message's numbers, by their fields. A missing one is 0. */
typedef struct
{
  guint64 of[15];
} StkProtoNumbers;

/* Takes the next field of @message. Returns FALSE at its end, and also, having made it overrun, at
 * a field that is cut short. What is no field at all gives the number 0.
 */
gboolean stk_proto_next (StkCursor *message, StkProtoField *field);
/* These return FALSE for a malformed message or field. */
gboolean stk_proto_read_numbers (StkCursor message, StkProtoNumbers *numbers);
/* Appends a repeated field, packed or not, to an array of guint64. It stops, and fails, one past
 * @max_length. */
gboolean stk_proto_read_repeated (const StkProtoField *field, GArray *values, guint max_length);

void stk_proto_add_varint (GString *message, guint64 value);
void stk_proto_add_numbers (GString *message, const StkProtoNumbers *numbers);
void stk_proto_add_bytes (GString *message, guint field, const char *bytes, gsize size);
/* Adds a message that holds only numbers. */
void stk_proto_add_message (GString *message, guint field, const StkProtoNumbers *numbers);
