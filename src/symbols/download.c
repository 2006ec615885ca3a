#include "symbols/download.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct _Client Client;

typedef struct
{
  Client *(*begin) (void);
  void (*end) (Client *);
  int (*find[2]) (Client *, const unsigned char *, int, char **);
  void (*set_progress) (Client *, int (*) (Client *, long, long));
  void (*set_user_data) (Client *, void *);
  void *(*get_user_data) (Client *);
} Library;

typedef struct
{
  GCancellable *cancellable;
  gint64 timeout_us;
  gint64 deadline_us;
  long progress;
  gboolean timed_out;
} Transfer;

static Library library;

static gpointer
load_library (gpointer unused)
{
  const struct
  {
    const char *name;
    gpointer slot;
  } functions[] = {
    { "debuginfod_begin", &library.begin },
    { "debuginfod_end", &library.end },
    { "debuginfod_find_debuginfo", &library.find[STK_DOWNLOAD_DEBUG_FILE] },
    { "debuginfod_find_executable", &library.find[STK_DOWNLOAD_BINARY] },
    { "debuginfod_set_progressfn", &library.set_progress },
    { "debuginfod_set_user_data", &library.set_user_data },
    { "debuginfod_get_user_data", &library.get_user_data },
  };
  void *handle = dlopen ("libdebuginfod.so.1", RTLD_LAZY);

  for (gsize i = 0; handle != NULL && i < G_N_ELEMENTS (functions); i++)
    if ((*(void **) functions[i].slot = dlsym (handle, functions[i].name)) == NULL)
      return NULL;
  return handle;
}

static int
should_stop (Client *client, long done, long total)
{
  Transfer *transfer = library.get_user_data (client);
  gint64 now_us = g_get_monotonic_time ();

  /* While it waits for a server, the library counts its own rounds against a total of 0. */
  if (total > 0 && done != transfer->progress)
    {
      transfer->progress = done;
      transfer->deadline_us = now_us + transfer->timeout_us;
    }
  transfer->timed_out = now_us > transfer->deadline_us;
  return transfer->timed_out || g_cancellable_is_cancelled (transfer->cancellable);
}

char *
stk_download (StkDownloadKind kind,
              const char *build_id,
              guint timeout_ms,
              GCancellable *cancellable,
              gboolean *timed_out)
{
  static GOnce loaded = G_ONCE_INIT;
  const char *servers = g_getenv ("DEBUGINFOD_URLS");
  Transfer transfer = { .cancellable = cancellable, .timeout_us = (gint64) timeout_ms * 1000 };
  char *path = NULL, *result = NULL;
  Client *client;
  int fd;

  *timed_out = FALSE;
  if (servers == NULL || servers[strspn (servers, " ")] == '\0'
      || g_cancellable_is_cancelled (cancellable) || g_once (&loaded, load_library, NULL) == NULL
      || (client = library.begin ()) == NULL)
    return NULL;

  transfer.deadline_us = g_get_monotonic_time () + transfer.timeout_us;
  library.set_user_data (client, &transfer);
  library.set_progress (client, should_stop);
  fd = library.find[kind](client, (const unsigned char *) build_id, 0, &path);
  library.end (client);

  if (fd >= 0)
    {
      close (fd);
      result = g_strdup (path);
      free (path);
    }
  *timed_out = fd < 0 && transfer.timed_out;
  return result;
}
