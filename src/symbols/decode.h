/* The one place that knows how instructions are encoded, so that a listing needs only their text
 * and the addresses that they refer to. It knows x86-64 through Zydis, and aarch64 through
 * Capstone. Thread-safe.
 */
#pragma once

#include <glib.h>

typedef enum
{
  STK_REFERENCE_NONE,
  STK_REFERENCE_JUMP,
  STK_REFERENCE_CALL,
  STK_REFERENCE_MEMORY, /* also the slot that an indirect call or jump goes through */
} StkReferenceKind;

typedef struct
{
  guint size; /* 1 or more */
  StkReferenceKind reference;
  guint64 target;
  char text[256]; /* in Intel's or Arm's syntax; "(bad)" where no instruction starts */
} StkDecoded;

/* @machine is an EM_ constant of <elf.h>, and @path names the binary in the error. */
gboolean stk_can_decode (guint machine, const char *path, GError **error);
StkDecoded stk_decode (guint machine, const guint8 *code, gsize size, guint64 address);

/* Adds to @addresses, as guint64, those in data that the code names. It needs no Capstone. */
void stk_decode_data_addresses (
    guint machine, const guint8 *code, gsize size, guint64 address, GArray *addresses);
