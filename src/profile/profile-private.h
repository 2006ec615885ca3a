/* A snapshot must outlive its builder without copying it. So both count references to the same
 * memory.
 */
#pragma once

#include "profile/profile.h"
#include "profile/table.h"

/* The bytes of strings, which never move. Reference-counted with g_atomic_rc_box. */
typedef struct
{
  GStringChunk *chunk;
} StkStringStore;

void stk_string_store_unref (StkStringStore *store);

/* A profile with the contents of @view, which keeps the memory of @tables and @strings alive. */
StkProfile *
stk_profile_new (const StkProfile *view, StkTable tables[STK_N_TABLES], StkStringStore *strings);
