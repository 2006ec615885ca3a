#include "config.h"

#include "cli/servers/endpoint.h"

#include <gio/gio.h>
#include <glib/gi18n.h>

#include "base/error.h"
#include "base/text.h"

#define LABEL_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"
#define SERVICE_CHARACTERS LABEL_CHARACTERS "-./"
/* By default a series may have 30, and the server adds up to ten of its own. */
#define MAX_LABELS 20
#define MAX_NAME_LENGTH 1024
#define MAX_VALUE_LENGTH 2048
#define HOST_LABEL "host"

enum
{
  USER,
  PASSWORD,
  TOKEN,
  TENANT,
  N_SETTINGS
};

static const char *const setting_names[N_SETTINGS] = { "STOKER_PUSH_USER", "STOKER_PUSH_PASSWORD",
                                                       "STOKER_PUSH_TOKEN", "STOKER_PUSH_TENANT" };

G_GNUC_PRINTF (2, 3)
static gboolean
refuse (GError **error, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_propagate_error (error, g_error_new_valist (STK_ERROR, STK_ERROR_USAGE, format, arguments));
  va_end (arguments);
  return FALSE;
}

/* No message repeats the address, which may hold a secret. */
static GUri *
parse_url (const char *url, GError **error)
{
  g_autoptr (GUri) uri = g_uri_parse (url, G_URI_FLAGS_ENCODED, NULL);

  if (uri == NULL || g_uri_get_host (uri) == NULL || *g_uri_get_host (uri) == '\0'
      || !g_strv_contains ((const char *const[]){ "http", "https", NULL }, g_uri_get_scheme (uri)))
    refuse (error, _ ("--push takes a server's address, such as http://localhost:4040"));
  else if (g_uri_get_userinfo (uri) != NULL)
    refuse (error, _ ("Every user can read a command line; give the server's credentials in "
                      "STOKER_PUSH_USER and STOKER_PUSH_PASSWORD, or with --push-credentials"));
  else if (g_uri_get_query (uri) != NULL || g_uri_get_fragment (uri) != NULL)
    refuse (error, _ ("The address for --push must end with its path; name the profiles with "
                      "--service and --label"));
  else
    return g_steal_pointer (&uri);
  return NULL;
}

static gboolean
is_made_of (const char *text, const char *characters, gsize max_length)
{
  gsize length = strspn (text, characters);

  return length > 0 && length <= max_length && text[length] == '\0';
}

static gboolean
add_label (GHashTable *labels, const char *label, GError **error)
{
  static const char *const taken[] = { "service_name", "process", "pyroscope_spy", NULL };
  g_auto (GStrv) parts = g_strsplit (label, "=", 2);

  if (g_strv_length (parts) != 2 || !is_made_of (parts[0], LABEL_CHARACTERS, MAX_NAME_LENGTH)
      || g_ascii_isdigit (*parts[0]))
    return refuse (error,
                   _ ("--label takes NAME=VALUE, with a name of letters, digits and _ that starts "
                      "with no digit, not “%s”"),
                   label);
  if (g_str_has_prefix (parts[0], "__") || g_strv_contains (taken, parts[0]))
    return refuse (error, _ ("The label “%s” is reserved; choose another name"), parts[0]);
  if (strlen (parts[1]) > MAX_VALUE_LENGTH || strpbrk (parts[1], ",{}") != NULL
      || !stk_text_is_clean (parts[1], strlen (parts[1])))
    return refuse (
        error,
        _ ("The value of the label “%s” must be a line of up to %d bytes, without commas "
           "or braces"),
        parts[0], MAX_VALUE_LENGTH);

  if (*parts[1] == '\0')
    g_hash_table_remove (labels, parts[0]);
  else
    g_hash_table_insert (labels, g_strdup (parts[0]), g_strdup (parts[1]));
  return g_hash_table_size (labels) <= MAX_LABELS
         || refuse (error, _ ("Give at most %d labels, with “host”"), MAX_LABELS);
}

/* Such as "redis{host=db1,zone=a}". */
static char *
make_name (const StkEndpointOptions *options, GError **error)
{
  g_autoptr (GHashTable) labels = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  g_autofree char *program = g_strcanon (g_strdup (options->program), SERVICE_CHARACTERS, '_');
  g_autoptr (GString) name = g_string_new (options->service != NULL ? options->service : program);
  g_autoptr (GList) keys = NULL;

  if (!is_made_of (name->str, SERVICE_CHARACTERS, MAX_VALUE_LENGTH))
    {
      refuse (error, _ ("--service takes a name of letters, digits and _-./, not “%s”"), name->str);
      return NULL;
    }

  g_hash_table_insert (labels, g_strdup (HOST_LABEL),
                       g_strcanon (g_strdup (g_get_host_name ()), SERVICE_CHARACTERS, '_'));
  for (const char *const *label = options->labels; label != NULL && *label != NULL; label++)
    if (!add_label (labels, *label, error))
      return NULL;

  keys = g_list_sort (g_hash_table_get_keys (labels), (GCompareFunc) strcmp);
  g_string_append_c (name, '{');
  for (const GList *key = keys; key != NULL; key = key->next)
    g_string_append_printf (name, "%s%s=%s", key != keys ? "," : "", (const char *) key->data,
                            (const char *) g_hash_table_lookup (labels, key->data));
  return g_strconcat (name->str, "}", NULL);
}

static gboolean
read_settings (const char *path, char **settings, GError **error)
{
  g_autofree char *text = NULL;
  g_auto (GStrv) lines = NULL;

  if (!g_file_get_contents (path, &text, NULL, error))
    return FALSE;

  lines = g_strsplit (text, "\n", -1);
  for (guint i = 0; lines[i] != NULL; i++)
    {
      g_auto (GStrv) parts = g_strsplit (g_strstrip (lines[i]), "=", 2);
      guint which = 0;

      if (*lines[i] == '\0' || *lines[i] == '#')
        continue;
      while (which < N_SETTINGS && !g_str_equal (parts[0], setting_names[which]))
        which++;
      if (which == N_SETTINGS || parts[1] == NULL)
        return refuse (error,
                       _ ("Line %u of “%s” sets none of STOKER_PUSH_USER, STOKER_PUSH_PASSWORD, "
                          "STOKER_PUSH_TOKEN and STOKER_PUSH_TENANT"),
                       i + 1, path);
      g_free (settings[which]);
      settings[which] = g_strdup (parts[1]);
    }
  return TRUE;
}

static gboolean
add_credentials (StkEndpoint *self, const char *path, GError **error)
{
  g_autoptr (GPtrArray) owner = g_ptr_array_new_with_free_func (g_free);
  char **settings;

  for (guint i = 0; i < N_SETTINGS; i++)
    {
      const char *value = g_getenv (setting_names[i]);

      g_ptr_array_add (owner, g_strdup (value != NULL ? value : ""));
      g_unsetenv (setting_names[i]);
    }
  settings = (char **) owner->pdata;
  if (path != NULL && !read_settings (path, settings, error))
    return FALSE;

  for (guint i = 0; i < N_SETTINGS; i++)
    if (!stk_text_is_clean (settings[i], strlen (settings[i])))
      return refuse (error, _ ("%s must be one line of text"), setting_names[i]);
  if ((*settings[USER] != '\0') != (*settings[PASSWORD] != '\0')
      || (*settings[USER] != '\0' && *settings[TOKEN] != '\0'))
    return refuse (error, _ ("Set either both STOKER_PUSH_USER and STOKER_PUSH_PASSWORD, or "
                             "STOKER_PUSH_TOKEN"));

  if (*settings[USER] != '\0')
    {
      g_autofree char *pair = g_strjoin (":", settings[USER], settings[PASSWORD], NULL);
      g_autofree char *encoded = g_base64_encode ((const guchar *) pair, strlen (pair));

      g_ptr_array_add (self->headers, g_strconcat ("Authorization: Basic ", encoded, NULL));
    }
  if (*settings[TOKEN] != '\0')
    g_ptr_array_add (self->headers, g_strconcat ("Authorization: Bearer ", settings[TOKEN], NULL));
  self->exposes_credentials = self->headers->len > 0;
  if (*settings[TENANT] != '\0')
    g_ptr_array_add (self->headers, g_strconcat ("X-Scope-OrgID: ", settings[TENANT], NULL));
  return TRUE;
}

static gboolean
is_private (GUri *uri)
{
  g_autoptr (GInetAddress) address = g_inet_address_new_from_string (g_uri_get_host (uri));

  return g_str_equal (g_uri_get_scheme (uri), "https")
         || g_str_equal (g_uri_get_host (uri), "localhost")
         || (address != NULL && g_inet_address_get_is_loopback (address));
}

StkEndpoint *
stk_endpoint_new (const StkEndpointOptions *options, GError **error)
{
  g_autoptr (StkEndpoint) self = NULL;
  g_autoptr (GUri) uri = NULL;
  g_autofree char *name = NULL;
  g_autoptr (GString) url = NULL;

  g_return_val_if_fail (options->url != NULL && options->program != NULL, NULL);

  self = g_new0 (StkEndpoint, 1);
  self->headers = g_ptr_array_new_with_free_func (g_free);
  if ((uri = parse_url (options->url, error)) == NULL || (name = make_name (options, error)) == NULL
      || !add_credentials (self, options->credentials, error))
    return NULL;
  self->exposes_credentials &= !is_private (uri);

  url = g_string_new (options->url);
  while (g_str_has_suffix (url->str, "/"))
    g_string_truncate (url, url->len - 1);
  if (strstr (g_uri_get_path (uri), "/ingest") == NULL || !g_str_has_suffix (url->str, "/ingest"))
    g_string_append (url, "/ingest");
  g_string_append (url, "?format=pprof&spyName=stoker&name=");
  g_string_append_uri_escaped (url, name, NULL, FALSE);
  self->url = g_strdup (url->str);
  return g_steal_pointer (&self);
}

void
stk_endpoint_free (StkEndpoint *self)
{
  g_ptr_array_unref (self->headers);
  g_free (self->url);
  g_free (self);
}
