#include "base/smaps.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static void
clear_area (gpointer data)
{
  g_free (((StkArea *) data)->path);
}

static void
read_size (const char *line, const char *key, gint64 *bytes)
{
  if (line[0] == key[0] && g_str_has_prefix (line, key))
    *bytes = g_ascii_strtoll (line + strlen (key), NULL, 10) * 1024;
}

static void
add_area (GArray *areas, char *line)
{
  StkArea area = { 0 };
  char *rest;

  area.start = g_ascii_strtoull (line, &rest, 16);
  area.end = g_ascii_strtoull (rest + (*rest != '\0'), &rest, 16);
  g_strlcpy (area.permissions, rest + (*rest != '\0'), sizeof area.permissions);
  for (guint field = 0; field < 4; field++)
    {
      rest += strspn (rest, " ");
      rest += strcspn (rest, " ");
    }
  area.path = g_strdup (g_strstrip (rest));
  g_array_append_val (areas, area);
}

static GArray *
read_areas (pid_t tid, const char *name)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/%s", tid, name);
  GArray *areas = g_array_new (FALSE, FALSE, sizeof (StkArea));
  FILE *file = fopen (path, "re");
  char *line = NULL;
  size_t size = 0;
  char buffer[16 << 10];

  g_array_set_clear_func (areas, clear_area);
  /* The default is one call for each mapping. */
  if (file != NULL)
    setvbuf (file, buffer, _IOFBF, sizeof buffer);
  while (file != NULL && getline (&line, &size, file) > 0)
    if (!g_ascii_isupper (line[0]))
      add_area (areas, line);
    else if (areas->len > 0)
      {
        StkArea *area = &g_array_index (areas, StkArea, areas->len - 1);

        read_size (line, "Rss:", &area->resident_bytes);
        read_size (line, "Anonymous:", &area->anonymous_bytes);
        read_size (line, "AnonHugePages:", &area->huge_bytes);
        read_size (line, "Swap:", &area->swapped_bytes);
      }
  free (line);
  if (file != NULL)
    fclose (file);
  return areas;
}

GArray *
stk_smaps_read (pid_t tid)
{
  return read_areas (tid, "smaps");
}

GArray *
stk_smaps_read_without_sizes (pid_t tid)
{
  return read_areas (tid, "maps");
}

guint
stk_smaps_find (const GArray *areas, guint64 address)
{
  guint low = 0;

  g_return_val_if_fail (areas != NULL, 0);

  for (guint high = areas->len; low < high;)
    {
      guint middle = low + (high - low) / 2;

      if (g_array_index (areas, StkArea, middle).end > address)
        high = middle;
      else
        low = middle + 1;
    }
  return low;
}

int
stk_pagemap_open (pid_t tid)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/pagemap", tid);

  return open (path, O_RDONLY | O_CLOEXEC);
}

gboolean
stk_pagemap_read (int fd, guint64 address, guint64 *pages, gsize n_pages)
{
  gssize size = (gssize) (n_pages * sizeof *pages);

  return pread (fd, pages, size, (off_t) (address / getpagesize () * sizeof *pages)) == size;
}
