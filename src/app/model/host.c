#include "config.h"

#include "app/model/host.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#define FLATPAK_INFO "/.flatpak-info"
#define DOCUMENT_PORTAL "org.freedesktop.portal.Documents"
#define PORTAL_TIMEOUT_MS 2000

typedef struct
{
  char *app_path;     /* the host's name for /app */
  char *runtime_path; /* and for /usr */
  char *loader;
  GPtrArray *library_folders;
} Sandbox;

static char *
translate_path (const Sandbox *sandbox, const char *path)
{
  g_autofree char *real = realpath (path, NULL);

  if (real != NULL && g_str_has_prefix (real, "/app/"))
    return g_build_filename (sandbox->app_path, real + strlen ("/app/"), NULL);
  if (real != NULL && g_str_has_prefix (real, "/usr/"))
    return g_build_filename (sandbox->runtime_path, real + strlen ("/usr/"), NULL);

  return g_strdup (path);
}

/* The recorder's libraries lie in the same folders as the window's. */
static int
note_library (struct dl_phdr_info *info, size_t size, void *data)
{
  Sandbox *sandbox = data;
  g_autofree char *path = NULL;
  g_autofree char *folder = NULL;

  if (!g_path_is_absolute (info->dlpi_name))
    return 0;

  path = translate_path (sandbox, info->dlpi_name);
  folder = g_path_get_dirname (path);
  if (info->dlpi_addr == getauxval (AT_BASE))
    sandbox->loader = g_steal_pointer (&path);
  if (!g_ptr_array_find_with_equal_func (sandbox->library_folders, folder, g_str_equal, NULL))
    g_ptr_array_add (sandbox->library_folders, g_steal_pointer (&folder));

  return 0;
}

static gpointer
inspect_sandbox (gpointer unused)
{
  static Sandbox sandbox;
  g_autoptr (GKeyFile) info = g_key_file_new ();

  if (!g_key_file_load_from_file (info, FLATPAK_INFO, G_KEY_FILE_NONE, NULL))
    return NULL;

  sandbox.app_path = g_key_file_get_string (info, "Instance", "app-path", NULL);
  sandbox.runtime_path = g_key_file_get_string (info, "Instance", "runtime-path", NULL);
  if (sandbox.app_path == NULL || sandbox.runtime_path == NULL)
    return NULL;

  sandbox.library_folders = g_ptr_array_new_null_terminated (4, g_free, TRUE);
  g_ptr_array_add (sandbox.library_folders, g_build_filename (sandbox.app_path, "lib", NULL));
  dl_iterate_phdr (note_library, &sandbox);
  return &sandbox;
}

static const Sandbox *
get_sandbox (void)
{
  static GOnce once = G_ONCE_INIT;

  return g_once (&once, inspect_sandbox, NULL);
}

gboolean
stk_host_is_sandboxed (void)
{
  return get_sandbox () != NULL;
}

void
stk_host_append_program (GStrvBuilder *argv, const char *program)
{
  const Sandbox *sandbox = get_sandbox ();
  g_autofree char *library_path = NULL;
  g_autofree char *host_program = NULL;

  if (sandbox == NULL)
    {
      g_strv_builder_add (argv, program);
      return;
    }

  library_path = g_strjoinv (":", (char **) sandbox->library_folders->pdata);
  host_program = translate_path (sandbox, program);
  g_strv_builder_add_many (argv, sandbox->loader, "--library-path", library_path, host_program,
                           NULL);
}

GSubprocess *
stk_host_spawn (const char *program,
                const char *const *arguments,
                gboolean privileged,
                GError **error)
{
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  g_auto (GStrv) argv = NULL;

  /* Our own working folder may not exist on the host. */
  if (stk_host_is_sandboxed ())
    g_strv_builder_add_many (builder, "flatpak-spawn", "--host", "--watch-bus", "--directory=/",
                             NULL);
  if (privileged)
    g_strv_builder_add (builder, "pkexec");
  stk_host_append_program (builder, program);
  g_strv_builder_addv (builder, (const char **) arguments);
  argv = g_strv_builder_end (builder);

  return g_subprocess_newv ((const char *const *) argv,
                            G_SUBPROCESS_FLAGS_STDIN_PIPE | G_SUBPROCESS_FLAGS_STDOUT_PIPE
                                | G_SUBPROCESS_FLAGS_STDERR_PIPE,
                            error);
}

static void
end_child (GCancellable *cancellable, gpointer child)
{
  g_subprocess_force_exit (child);
}

char *
stk_host_read_output (const char *program,
                      const char *const *arguments,
                      GCancellable *cancellable,
                      GError **error)
{
  g_autoptr (GSubprocess) child = stk_host_spawn (program, arguments, FALSE, error);
  g_autofree char *output = NULL;
  gulong handler = 0;
  gboolean is_read;

  if (child == NULL)
    return NULL;

  /* Cancelling the read itself would leave the child running, and races within GLib 2.74. */
  if (cancellable != NULL)
    handler = g_cancellable_connect (cancellable, G_CALLBACK (end_child), child, NULL);
  is_read = g_subprocess_communicate_utf8 (child, "", NULL, &output, NULL, error);
  g_cancellable_disconnect (cancellable, handler);

  if (!is_read || g_cancellable_set_error_if_cancelled (cancellable, error))
    return NULL;
  return g_steal_pointer (&output);
}

char *
stk_host_run (const StkHostJob *job, const char *const *arguments, GCancellable *cancellable)
{
  g_autoptr (GStrvBuilder) builder = NULL;
  g_autofree char *program = NULL;
  g_auto (GStrv) words = NULL;

  g_return_val_if_fail (g_strv_length ((char **) arguments) == job->n_arguments, NULL);

  if (!stk_host_is_sandboxed ())
    return job->run (arguments);

  builder = g_strv_builder_new ();
  g_strv_builder_add_many (builder, STK_HOST_JOB_OPTION, job->name, NULL);
  g_strv_builder_addv (builder, (const char **) arguments);
  words = g_strv_builder_end (builder);
  program = g_file_read_link ("/proc/self/exe", NULL);
  return stk_host_read_output (program, (const char *const *) words, cancellable, NULL);
}

/* The portal tells this only to those outside a sandbox. */
static char *
find_document (const char *const *id)
{
  g_autoptr (GDBusConnection) bus = g_bus_get_sync (G_BUS_TYPE_SESSION, NULL, NULL);
  g_autoptr (GVariant) info =
      bus != NULL
          ? g_dbus_connection_call_sync (bus, DOCUMENT_PORTAL, "/org/freedesktop/portal/documents",
                                         DOCUMENT_PORTAL, "Info", g_variant_new ("(s)", id[0]),
                                         G_VARIANT_TYPE ("(aya{sas})"), G_DBUS_CALL_FLAGS_NONE,
                                         PORTAL_TIMEOUT_MS, NULL, NULL)
          : NULL;
  const char *path = "";

  if (info != NULL)
    g_variant_get_child (info, 0, "^&ay", &path);
  return g_strdup (path);
}

const StkHostJob stk_document_path_job = { "document-path", 1, find_document };

char *
stk_host_get_path (GFile *file)
{
  g_autofree char *path = g_file_get_parse_name (file);
  /* The document's id, and what follows the document's own name. */
  g_auto (GStrv) parts =
      g_regex_split_simple ("^/run/(?:user/\\d+|flatpak)/doc/(\\w+)/[^/]+", path, 0, 0);
  g_autofree char *document =
      g_strv_length (parts) >= 2
          ? stk_host_run (&stk_document_path_job, (const char *[]){ parts[1], NULL }, NULL)
          : NULL;

  return document != NULL && *document != '\0' ? g_strconcat (document, parts[2], NULL)
                                               : g_steal_pointer (&path);
}

char *
stk_host_locate_file (const char *path)
{
  /* The sandbox has its own /usr and /etc, and shows the host's under /run/host. */
  g_autofree char *mirrored = g_build_filename ("/run/host", path, NULL);

  if (stk_host_is_sandboxed () && g_file_test (mirrored, G_FILE_TEST_EXISTS))
    return g_steal_pointer (&mirrored);

  return g_strdup (path);
}
