#include "config.h"

#include "cli/servers/http.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <glib/gi18n.h>

#include "base/error.h"
#include "base/text.h"

#define CONNECT_TIMEOUT_S 10L
#define TIMEOUT_S 30L
#define MAX_QUOTED_SIZE 300

#define FUNCTIONS(X)                                                                               \
  X (easy_init)                                                                                    \
  X (easy_setopt)                                                                                  \
  X (easy_perform)                                                                                 \
  X (easy_getinfo)                                                                                 \
  X (easy_strerror)                                                                                \
  X (easy_cleanup)                                                                                 \
  X (slist_append)                                                                                 \
  X (slist_free_all)

struct _StkHttpClient
{
#define DECLARE(name) typeof (curl_##name) *(name);
  FUNCTIONS (DECLARE)

  CURL *handle;
  struct curl_slist *headers;
  GString *body; /* the start of the answer's */
  gboolean (*should_stop) (gpointer data);
  gpointer data;
};

static size_t
take_body (const char *bytes, size_t one, size_t size, void *data)
{
  GString *body = data;

  g_string_append_len (body, bytes, (gssize) MIN (size, MAX_QUOTED_SIZE - body->len));
  return size;
}

static int
see_progress (void *data, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
  StkHttpClient *self = data;

  return self->should_stop (self->data);
}

static gboolean
load_library (StkHttpClient *self)
{
  void *library = dlopen ("libcurl.so.4", RTLD_LAZY);

#define LOAD(name) &&(self->name = dlsym (library, "curl_" #name)) != NULL
  return library != NULL FUNCTIONS (LOAD);
}

StkHttpClient *
stk_http_client_new (const GPtrArray *headers,
                     gboolean (*should_stop) (gpointer data),
                     gpointer data,
                     GError **error)
{
  StkHttpClient *self = g_new0 (StkHttpClient, 1);

  if (!load_library (self) || (self->handle = self->easy_init ()) == NULL)
    {
      g_set_error (error, STK_ERROR, STK_ERROR_FAILED,
                   _ ("--push needs libcurl, which cannot be loaded; install libcurl4"));
      g_free (self);
      return NULL;
    }

  self->body = g_string_new (NULL);
  self->should_stop = should_stop;
  self->data = data;
  self->headers = self->slist_append (NULL, "Content-Type: application/octet-stream");
  self->headers = self->slist_append (self->headers, "Expect:");
  for (guint i = 0; i < headers->len; i++)
    self->headers = self->slist_append (self->headers, headers->pdata[i]);

  self->easy_setopt (self->handle, CURLOPT_HTTPHEADER, self->headers);
  self->easy_setopt (self->handle, CURLOPT_USERAGENT, "stoker/" STK_VERSION);
  self->easy_setopt (self->handle, CURLOPT_NOSIGNAL, 1L);
  self->easy_setopt (self->handle, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
  self->easy_setopt (self->handle, CURLOPT_TIMEOUT, TIMEOUT_S);
  self->easy_setopt (self->handle, CURLOPT_WRITEFUNCTION, take_body);
  self->easy_setopt (self->handle, CURLOPT_WRITEDATA, self->body);
  self->easy_setopt (self->handle, CURLOPT_NOPROGRESS, 0L);
  self->easy_setopt (self->handle, CURLOPT_XFERINFOFUNCTION, see_progress);
  self->easy_setopt (self->handle, CURLOPT_XFERINFODATA, self);
  /* The curl command reads this, but its library doesn't. */
  if (g_getenv ("CURL_CA_BUNDLE") != NULL)
    self->easy_setopt (self->handle, CURLOPT_CAINFO, g_getenv ("CURL_CA_BUNDLE"));
  return self;
}

void
stk_http_client_free (StkHttpClient *self)
{
  self->easy_cleanup (self->handle);
  self->slist_free_all (self->headers);
  g_string_free (self->body, TRUE);
  g_free (self);
}

StkHttpAnswer
stk_http_client_post (StkHttpClient *self, const char *url, GBytes *body)
{
  StkHttpAnswer answer = { 0 };
  g_autofree char *quoted = NULL;
  curl_off_t retry_after_s = 0;
  CURLcode code;

  g_string_truncate (self->body, 0);
  self->easy_setopt (self->handle, CURLOPT_URL, url);
  self->easy_setopt (self->handle, CURLOPT_POSTFIELDSIZE, (long) g_bytes_get_size (body));
  self->easy_setopt (self->handle, CURLOPT_POSTFIELDS, g_bytes_get_data (body, NULL));
  code = self->easy_perform (self->handle);
  self->easy_getinfo (self->handle, CURLINFO_RESPONSE_CODE, &answer.status);
  self->easy_getinfo (self->handle, CURLINFO_RETRY_AFTER, &retry_after_s);
  answer.retry_after_s = retry_after_s;

  if (answer.status < 200)
    return (StkHttpAnswer){ .problem = g_strdup (code == CURLE_ABORTED_BY_CALLBACK
                                                     ? _ ("The server has not answered")
                                                     : self->easy_strerror (code)) };
  quoted = stk_text_clean (g_strstrip (self->body->str), -1);
  if (answer.status >= 300)
    answer.problem =
        g_strdup_printf ("HTTP %ld%s%s", answer.status, *quoted != '\0' ? ": " : "", quoted);
  return answer;
}
