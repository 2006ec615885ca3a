/* Debug information that is somewhere else than in the binary. */
#include <dlfcn.h>
#include <glib/gstdio.h>
#include <sys/stat.h>

#include "symbols/symbols-test.h"

/* Moves the debug information to the scratch file @debug_name, whose folder is made. */
static gboolean
split (const Subject *subject, const char *debug_name)
{
  const char *debug_path = stk_test_scratch (debug_name);
  g_autofree char *folder = g_path_get_dirname (debug_path);

  g_assert_no_errno (g_mkdir_with_parents (folder, 0700));
  return run_tool (STK_ARGV ("objcopy", "--only-keep-debug", "--compress-debug-sections",
                             subject->path, debug_path))
         && run_tool (
             STK_ARGV ("objcopy", "--strip-all", "--add-gnu-debuglink", debug_path, subject->path));
}

static char *
dup_build_id (const Subject *subject)
{
  g_autoptr (StkBinary) binary = stk_binary_open (subject->path, NULL, NULL);

  return g_strdup (stk_binary_get_build_id (binary));
}

static void
test_debuglink (void)
{
  g_autoptr (Subject) subject =
      subject_compile ("linked", "gcc -g -Wl,--build-id=none", "subject.c");

  if (subject == NULL || !split (subject, ".debug/linked.debug"))
    return;
  subject_check (subject, NULL, EXPECT_LINES);

  run_tool (STK_ARGV ("truncate", "-s", "+1", ".debug/linked.debug"));
  subject_check (subject, NULL, EXPECT_NOTHING);
}

static void
replace_with_fifo (const char *name)
{
  g_assert_no_errno (g_unlink (stk_test_scratch (name)));
  g_assert_no_errno (mkfifo (stk_test_scratch (name), 0600));
}

/* Opening one would wait for a writer for ever. */
static void
test_fifos (void)
{
  g_autoptr (Subject) linked = subject_copy ("to-fifo");
  g_autoptr (Subject) parted = subject_compile ("parted", "gcc -g -gsplit-dwarf", "subject.c");

  if (parted == NULL || !split (linked, "fifo.debug"))
    return;
  replace_with_fifo ("fifo.debug");
  subject_check (linked, NULL, EXPECT_NOTHING);
  replace_with_fifo ("parted-subject.dwo");
  {
    g_autoptr (StkBinary) binary = stk_binary_open (parted->path, NULL, NULL);
    g_autoptr (GArray) locations = g_array_new (FALSE, FALSE, sizeof (StkSourceLocation));
    const StkSection *code = stk_binary_get_unwind_sections (binary)->code;
    guint n_lines = 0;

    for (guint64 address = code->address, offset; address < code->address + code->size; address++)
      if (stk_binary_address_to_offset (binary, address, &offset)
          && stk_binary_find_locations (binary, offset, locations, NULL))
        n_lines += g_array_index (locations, StkSourceLocation, locations->len - 1).line != 0;
    g_assert_cmpuint (n_lines, >, 0);
  }
}

static void
test_other_build (void)
{
  g_autoptr (Subject) subject = subject_copy ("rebuilt");

  if (!split (subject, "rebuilt.debug"))
    return;
  run_tool (STK_ARGV ("cp", stk_test_built ("tests/symbols/subject-names"), "rebuilt.debug"));
  subject_check (subject, NULL, EXPECT_NOTHING);
}

static void
test_build_id_under_sysroot (void)
{
  g_autoptr (Subject) subject = subject_copy ("by-id");
  g_autoptr (StkDebugSearch) search = stk_debug_search_new ();
  g_autofree char *id = dup_build_id (subject);
  g_autofree char *name =
      g_strdup_printf ("root/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);

  if (!split (subject, name))
    return;
  subject_check (subject, NULL, EXPECT_NOTHING);
  stk_debug_search_set_sysroot (search, stk_test_scratch ("root"));
  subject_check (subject, search, EXPECT_LINES);
}

/* With only the debug file at hand, offsets still have to be those of the binary. */
static void
test_folder (gconstpointer linker)
{
  g_autofree char *command = g_strconcat ("gcc -g -Wl,--build-id -fuse-ld=", linker, NULL);
  g_autofree char *program = g_strconcat ("ld.", linker, NULL);
  g_autofree char *name = g_strdup_printf ("%s/deep/down/any-name", (const char *) linker);
  g_autoptr (StkDebugSearch) search = stk_debug_search_new ();
  g_autoptr (StkBinary) binary = NULL;
  g_autoptr (Subject) subject = NULL;
  g_autofree char *id = NULL;

  if (stk_test_require_program (program) == NULL
      || (subject = subject_compile ("elsewhere", command, "subject.c")) == NULL
      || !split (subject, name))
    return;

  id = dup_build_id (subject);
  stk_debug_search_add_folder (search, stk_test_scratch (linker));
  subject_check (subject, search, EXPECT_LINES);

  binary = stk_binary_find (search, "/on/another/machine", id, NULL);
  subject_check_fully (subject, binary, EXPECT_LINES);
  g_assert_null (stk_binary_find (search, subject->path, "0123456789abcdef", NULL));
}

static void
test_mini_debug_info (void)
{
  g_autoptr (Subject) subject = subject_copy ("mini");

  if (run_tool (STK_ARGV ("objcopy", "--only-keep-debug", "mini", "mini-symbols"))
      && run_tool (STK_ARGV ("strip", "--strip-debug", "mini-symbols"))
      && run_tool (STK_ARGV ("xz", "mini-symbols"))
      && run_tool (STK_ARGV ("objcopy", "--strip-all", "--add-section",
                             ".gnu_debugdata=mini-symbols.xz", "mini")))
    subject_check (subject, NULL, EXPECT_NAMES);
}

static void
test_dwz (void)
{
  g_autoptr (Subject) subject = subject_compile ("shares", "g++ -g", "subject-names.cc");

  if (subject != NULL && run_tool (STK_ARGV ("cp", "shares", "shares-too"))
      && run_tool (STK_ARGV ("dwz", "-m", "shared.debug", "shares", "shares-too")))
    subject_check (subject, NULL, EXPECT_LINES);
}

static void
test_debug_frame (void)
{
  g_autoptr (Subject) subject =
      subject_compile ("framed", "gcc -g -fno-asynchronous-unwind-tables", "subject.c");
  g_autoptr (StkBinary) whole = NULL;
  g_autoptr (StkBinary) stripped = NULL;
  const StkSection *expected, *found;

  if (subject == NULL)
    return;
  whole = stk_binary_open (subject->path, NULL, NULL);
  expected = stk_binary_get_debug_frame (whole);
  if (!split (subject, "framed.debug"))
    return;

  stripped = stk_binary_open (subject->path, NULL, NULL);
  found = stk_binary_get_debug_frame (stripped);
  g_assert_cmpuint (expected->size, >, 0);
  g_assert_cmpmem (found->data, found->size, expected->data, expected->size);
}

typedef struct
{
  GSocketListener *listener;
  GCancellable *stop;
  GThread *thread;
  const char *file;         /* to answer with, or NULL to stay silent */
  GCancellable *on_request; /* to cancel, or NULL */
  gint n_requests;
} Server;

static gpointer
serve (gpointer data)
{
  g_autoptr (GPtrArray) connections = g_ptr_array_new_with_free_func (g_object_unref);
  Server *server = data;
  GSocketConnection *connection;

  while ((connection = g_socket_listener_accept (server->listener, NULL, server->stop, NULL)))
    {
      GOutputStream *out = g_io_stream_get_output_stream (G_IO_STREAM (connection));
      g_autofree char *contents = NULL;
      char request[4096];
      gsize size;

      g_ptr_array_add (connections, connection);
      g_input_stream_read (g_io_stream_get_input_stream (G_IO_STREAM (connection)), request,
                           sizeof request, server->stop, NULL);
      g_atomic_int_inc (&server->n_requests);
      g_cancellable_cancel (server->on_request);
      if (server->file == NULL)
        continue;

      g_assert_true (g_file_get_contents (server->file, &contents, &size, NULL));
      g_output_stream_printf (out, NULL, NULL, NULL,
                              "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n", size);
      g_output_stream_write_all (out, contents, size, NULL, NULL, NULL);
    }
  return NULL;
}

static gboolean
start_server (Server *server, const char *cache_name)
{
  g_autoptr (GSocketAddress) wanted = g_inet_socket_address_new_from_string ("127.0.0.1", 0);
  g_autoptr (GSocketAddress) address = NULL;
  g_autofree char *url = NULL;

  if (dlopen ("libdebuginfod.so.1", RTLD_LAZY) == NULL)
    {
      g_test_skip ("libdebuginfod is not installed");
      return FALSE;
    }

  server->listener = g_socket_listener_new ();
  server->stop = g_cancellable_new ();
  g_assert_true (g_socket_listener_add_address (server->listener, wanted, G_SOCKET_TYPE_STREAM,
                                                G_SOCKET_PROTOCOL_TCP, NULL, &address, NULL));
  url = g_strdup_printf ("http://127.0.0.1:%u",
                         g_inet_socket_address_get_port (G_INET_SOCKET_ADDRESS (address)));
  g_setenv ("DEBUGINFOD_URLS", url, TRUE);
  g_setenv ("DEBUGINFOD_CACHE_PATH", stk_test_scratch (cache_name), TRUE);
  g_setenv ("no_proxy", "127.0.0.1", TRUE);
  server->thread = g_thread_new ("server", serve, server);
  return TRUE;
}

static void
stop_server (Server *server)
{
  g_cancellable_cancel (server->stop);
  g_thread_join (server->thread);
  g_object_unref (server->listener);
  g_object_unref (server->stop);
  g_setenv ("DEBUGINFOD_URLS", "", TRUE);
}

static void
test_download (void)
{
  g_autoptr (Subject) subject = subject_copy ("served");
  g_autoptr (StkDebugSearch) search = stk_debug_search_new ();
  g_autoptr (StkBinary) binary = NULL;
  Server server = { .file = stk_test_scratch ("server/served.debug") };

  if (!split (subject, "server/served.debug") || !start_server (&server, "cache"))
    return;

  /* DEBUGINFOD_URLS alone is no request. */
  subject_check (subject, search, EXPECT_NOTHING);
  stk_debug_search_allow_downloads (search, STK_DOWNLOAD_TIMEOUT_MS, NULL, NULL);
  binary = stk_binary_open (subject->path, &(StkBinaryOptions){ .search = search }, NULL);
  subject_check_quickly (subject, binary, EXPECT_NOTHING);
  g_assert_cmpint (g_atomic_int_get (&server.n_requests), ==, 0);
  subject_check_fully (subject, binary, EXPECT_LINES);
  stop_server (&server);
  g_assert_cmpint (server.n_requests, ==, 1);
}

static void
test_download_on_request (void)
{
  g_autoptr (Subject) subject = subject_copy ("recorded");
  const char *capture = stk_test_scratch ("asking.stoker");
  Server server = { .file = stk_test_scratch ("server/recorded.debug") };

  if (!split (subject, "server/recorded.debug") || !start_server (&server, "cache-commands"))
    return;

  for (int asks = 0; asks < 2; asks++)
    {
      g_autoptr (StkRun) record =
          stk_test_run (NULL, STK_ARGV ("stoker", "record", "-o", capture,
                                        asks ? "--debuginfod" : "--", "sleep", "0.1"));
      g_autoptr (StkRun) report =
          stk_test_run (NULL, STK_ARGV ("stoker", "report", capture, asks ? "--debuginfod" : NULL));

      stk_run_assert_status (record, 0);
      stk_run_assert_status (report, 0);
      g_assert_cmpint (strstr (record->err, "Asking debuginfod for sleep") != NULL, ==, asks);
      g_assert_cmpint (strstr (report->err, "Asking debuginfod for sleep") != NULL, ==, asks);
      g_assert_cmpint (g_atomic_int_get (&server.n_requests) > 0, ==, asks);
    }
  stop_server (&server);
}

static void
test_silent_server (void)
{
  g_autoptr (Subject) subject = subject_copy ("unanswered");
  g_autoptr (StkDebugSearch) search = stk_debug_search_new ();
  Server server = { 0 };

  if (!split (subject, "server/unanswered.debug") || !start_server (&server, "cache-silent"))
    return;

  stk_debug_search_allow_downloads (search, 200, NULL, NULL);
  subject_check (subject, search, EXPECT_NOTHING);
  g_assert_null (stk_binary_find (search, "/absent", "0123456789abcdef", NULL));
  stop_server (&server);
  g_assert_cmpint (server.n_requests, ==, 1);
}

static void
test_cancelled_download (void)
{
  g_autoptr (StkDebugSearch) search = stk_debug_search_new ();
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  Server server = { .on_request = cancellable };

  if (!start_server (&server, "cache-cancelled"))
    return;

  stk_debug_search_allow_downloads (search, G_MAXINT, NULL, NULL);
  g_assert_null (stk_binary_find (search, "/absent", "0123456789abcdef", cancellable));
  stop_server (&server);
  g_assert_cmpint (server.n_requests, ==, 1);
}

void
add_debug_file_tests (void)
{
  g_test_add_func ("/debug-files/debuglink", test_debuglink);
  g_test_add_func ("/debug-files/fifos", test_fifos);
  g_test_add_func ("/debug-files/other-build", test_other_build);
  g_test_add_func ("/debug-files/build-id-under-sysroot", test_build_id_under_sysroot);
  g_test_add_data_func ("/debug-files/folder/bfd", "bfd", test_folder);
  g_test_add_data_func ("/debug-files/folder/lld", "lld", test_folder);
  g_test_add_data_func ("/debug-files/folder/mold", "mold", test_folder);
  g_test_add_func ("/debug-files/mini-debug-info", test_mini_debug_info);
  g_test_add_func ("/debug-files/dwz", test_dwz);
  g_test_add_func ("/debug-files/debug-frame", test_debug_frame);
  g_test_add_func ("/debug-files/debuginfod/download", test_download);
  g_test_add_func ("/debug-files/debuginfod/only-on-request", test_download_on_request);
  g_test_add_func ("/debug-files/debuginfod/silent-server", test_silent_server);
  g_test_add_func ("/debug-files/debuginfod/cancelled", test_cancelled_download);
}
