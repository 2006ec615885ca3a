/* The fuzz targets: one for each parser of bytes from outside. build-aux/fuzz runs them. */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef struct
{
  const char *name;
  gsize max_size;
  /* NULL for the reader of the format that has the target's name. */
  void (*run) (const guint8 *data, gsize size);
} FuzzTarget;

/* Ends with an entry that has no name. */
const FuzzTarget *fuzz_list_targets (void);

const FuzzTarget *fuzz_find_target (const char *name);
void fuzz_run (const FuzzTarget *target, const guint8 *data, gsize size);

void fuzz_capture_records (const guint8 *data, gsize size);
void fuzz_cfi (const guint8 *data, gsize size);
void fuzz_elf (const guint8 *data, gsize size);
void fuzz_rings (const guint8 *data, gsize size);

/* Go's table with one function at 0x1000, whose frame grows by 16 bytes and shrinks again. */
extern const guint32 fuzz_go_table[36];

GBytes *fuzz_make_cfi_seed (GBytes *elf_file);
GBytes *fuzz_make_rings_seed (void);

/* stand-ins.c keeps an input from reaching this machine's binaries, processes and clock. */

#define FUZZ_FIRST_PID (1 << 22) /* above every real one */

typedef struct
{
  gint64 now_ns; /* 0 for the real clock */
  gboolean are_processes_gone;
} FuzzWorld;

extern FuzzWorld fuzz_world;
