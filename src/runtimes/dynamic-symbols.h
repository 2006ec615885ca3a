/* A runtime is known by the symbols that it exports, which even a stripped build keeps. But dlsym()
 * takes a lock, may allocate, misses what was loaded privately, and sees no other process.
 *
 * So this looks names up in a loaded ELF object's own hash table, through a read callback.
 */
#pragma once

#include "runtimes/memory.h"

typedef struct
{
  const StkMemory *memory;
  uint64_t start; /* of all its segments */
  uint64_t end;
  uint64_t program; /* the ELF header of the process's executable; for the caller to set */

  uint64_t bias;
  uint64_t symbols;
  uint64_t names;
  uint64_t gnu_hash; /* one of these two may be 0 */
  uint64_t classic_hash;
} StkDynamicSymbols;

typedef struct
{
  uint64_t address; /* 0 if the object does not define it */
  uint64_t size;
} StkDynamicSymbol;

/* @header is the address of the object's ELF header. Fails if it exports nothing. */
bool stk_dynamic_symbols_init (StkDynamicSymbols *self, const StkMemory *memory, uint64_t header);
StkDynamicSymbol stk_dynamic_symbols_find (const StkDynamicSymbols *self, const char *name);
/* An executable that refers to a library's variable gets a copy, which the library then uses. */
uint64_t stk_dynamic_symbols_find_variable (const StkDynamicSymbols *self, const char *name);
