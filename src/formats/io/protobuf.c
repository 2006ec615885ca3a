#include "formats/io/protobuf.h"

#define TYPE_BITS 3

typedef enum
{
  WIRE_VARINT = 0,
  WIRE_64_BITS = 1,
  WIRE_SIZED = 2,
  WIRE_32_BITS = 5,
} WireType;

gboolean
stk_proto_next (StkCursor *message, StkProtoField *field)
{
  guint64 key;
  WireType type;

  if (stk_cursor_get_remaining (message) == 0)
    return FALSE;
  key = stk_cursor_read_varint (message);
  type = key & ((1 << TYPE_BITS) - 1);
  *field = (StkProtoField){ key >> TYPE_BITS, type != WIRE_VARINT };
  if (type == WIRE_VARINT)
    field->value = stk_cursor_read_varint (message);
  else if (type == WIRE_SIZED)
    field->body = stk_cursor_read_sized (message);
  else if (type == WIRE_64_BITS || type == WIRE_32_BITS)
    field->body = stk_cursor_split (message, type == WIRE_64_BITS ? 8 : 4);
  else
    field->number = 0;
  return !message->overrun;
}

gboolean
stk_proto_read_numbers (StkCursor message, StkProtoNumbers *numbers)
{
  StkProtoField field;

  *numbers = (StkProtoNumbers){ 0 };
  while (stk_proto_next (&message, &field))
    {
      if (field.number == 0)
        return FALSE;
      if (field.number < G_N_ELEMENTS (numbers->of))
        numbers->of[field.number] = field.value;
    }
  return !message.overrun;
}

gboolean
stk_proto_read_repeated (const StkProtoField *field, GArray *values, guint max_length)
{
  StkCursor packed = field->body;
  guint length = values->len;

  if (!field->has_body)
    {
      g_array_append_val (values, field->value);
      return values->len <= max_length;
    }
  g_array_set_size (values, MIN (length + stk_cursor_get_remaining (&packed), max_length + 1));
  while (stk_cursor_get_remaining (&packed) > 0 && length <= max_length)
    g_array_index (values, guint64, length++) = stk_cursor_read_varint (&packed);
  g_array_set_size (values, length);
  return !packed.overrun && length <= max_length;
}

void
stk_proto_add_varint (GString *message, guint64 value)
{
  guint8 bytes[STK_MAX_VARINT_SIZE];

  g_string_append_len (message, (const char *) bytes, stk_varint_put (bytes, value) - bytes);
}

void
stk_proto_add_numbers (GString *message, const StkProtoNumbers *numbers)
{
  for (guint field = 1; field < G_N_ELEMENTS (numbers->of); field++)
    if (numbers->of[field] != 0)
      {
        stk_proto_add_varint (message, field << TYPE_BITS | WIRE_VARINT);
        stk_proto_add_varint (message, numbers->of[field]);
      }
}

void
stk_proto_add_bytes (GString *message, guint field, const char *bytes, gsize size)
{
  stk_proto_add_varint (message, field << TYPE_BITS | WIRE_SIZED);
  stk_proto_add_varint (message, size);
  g_string_append_len (message, bytes, (gssize) size);
}

void
stk_proto_add_message (GString *message, guint field, const StkProtoNumbers *numbers)
{
  g_autoptr (GString) inner = g_string_new (NULL);

  stk_proto_add_numbers (inner, numbers);
  stk_proto_add_bytes (message, field, inner->str, inner->len);
}
