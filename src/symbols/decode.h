/* The one place that knows how instructions are encoded, so that a listing needs only their text
 * and the addresses that they refer to. It knows x86-64, through Zydis. Thread-safe.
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
  char text[256]; /* in Intel's syntax; "(bad)" for a byte that starts no instruction */
} StkDecoded;

/* @machine is an EM_ constant of <elf.h>. */
gboolean stk_can_decode (guint machine);
StkDecoded stk_decode (const guint8 *code, gsize size, guint64 address);
