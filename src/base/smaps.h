/* A process's mappings, with how much of each is in memory: /proc/PID/smaps and pagemap. */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef struct
{
  guint64 start;
  guint64 end;
  char permissions[5]; /* such as "rw-p" */
  char *path;          /* empty for plain anonymous memory */
  gint64 resident_bytes;
  gint64 anonymous_bytes; /* of those */
  gint64 huge_bytes;      /* of those again */
  gint64 swapped_bytes;
} StkArea;

/* The StkArea of a thread's process, in order; empty after a failure. */
GArray *stk_smaps_read (pid_t tid);
/* Far cheaper, as the kernel looks at no page. */
GArray *stk_smaps_read_without_sizes (pid_t tid);
/* The first of @areas that ends above @address, or their number. */
guint stk_smaps_find (const GArray *areas, guint64 address);

#define STK_PAGE_PRESENT (G_GUINT64_CONSTANT (1) << 63)
#define STK_PAGE_SWAPPED (G_GUINT64_CONSTANT (1) << 62)
#define STK_PAGE_OF_FILE (G_GUINT64_CONSTANT (1) << 61) /* or shared anonymous memory */
#define STK_PAGE_EXCLUSIVE (G_GUINT64_CONSTANT (1) << 56)

/* A descriptor, or -1. It stays with the program that the process runs now. */
int stk_pagemap_open (pid_t tid);
/* One word of those flags for each of @n_pages from @address. */
gboolean stk_pagemap_read (int fd, guint64 address, guint64 *pages, gsize n_pages);
