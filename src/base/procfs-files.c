#include "base/procfs-files.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define MAX_DESCRIPTORS 256
#define MAX_SOCKETS 20000
#define STATE_LISTENING 10

/* The words of a line of net/tcp. An address is 32-bit words in hexadecimal, a colon and a port. */
enum
{
  WORD_LOCAL = 1,
  WORD_PEER,
  WORD_STATE,
  WORD_INODE = 9,
  N_WORDS
};

char *
stk_proc_read_descriptor (pid_t pid, pid_t tid, int fd)
{
  char path[64];

  g_snprintf (path, sizeof path, "/proc/%d/task/%d/fd/%d", pid, tid, fd);
  return g_file_read_link (path, NULL);
}

int
stk_proc_read_descriptor_type (pid_t pid, pid_t tid, int fd)
{
  struct statx status;
  char path[64];

  g_snprintf (path, sizeof path, "/proc/%d/task/%d/fd/%d", pid, tid, fd);
  /* Without DONT_SYNC this could wait for the same slow server as the thread. */
  return statx (AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &status) == 0
             ? status.stx_mode & S_IFMT
             : -1;
}

/* /proc/locks would tell too, but reading it holds up all who lock files. */
static gboolean
holds_lock (pid_t pid, const char *fd)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/fdinfo/%s", pid, fd);
  g_autofree char *text = NULL;

  return g_file_get_contents (path, &text, NULL, NULL) && strstr (text, "\nlock:") != NULL;
}

gboolean
stk_proc_has_descriptor (pid_t pid, const char *name, StkFileUse use)
{
  g_autofree char *folder = g_strdup_printf ("/proc/%d/fd", pid);
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  const char *entry;

  for (int i = 0; dir != NULL && i < MAX_DESCRIPTORS && (entry = g_dir_read_name (dir)) != NULL;
       i++)
    {
      g_autofree char *path = g_build_filename (folder, entry, NULL);
      g_autofree char *target = g_file_read_link (path, NULL);
      struct stat status;

      if (g_strcmp0 (target, name) != 0)
        continue;
      /* The link's own mode is that of the descriptor. */
      if (use == STK_FILE_LOCKING
              ? holds_lock (pid, entry)
              : lstat (path, &status) == 0
                    && (status.st_mode & (use == STK_FILE_WRITING ? S_IWUSR : S_IRUSR)))
        return TRUE;
    }
  return FALSE;
}

static guint
get_port (const char *address)
{
  const char *colon = strchr (address, ':');

  return colon != NULL ? (guint) g_ascii_strtoull (colon + 1, NULL, 16) & G_MAXUINT16 : 0;
}

static void
read_peer (const char *address, StkTcpSocket *socket)
{
  gsize n_words = MIN (strcspn (address, ":") / 8, 4);
  struct in6_addr bytes = { 0 };
  const guint8 *v4;

  for (gsize i = 0; i < n_words; i++)
    {
      g_autofree char *word = g_strndup (address + 8 * i, 8);

      bytes.s6_addr32[i] = (guint32) g_ascii_strtoull (word, NULL, 16);
    }
  v4 = n_words == 1 ? bytes.s6_addr : IN6_IS_ADDR_V4MAPPED (&bytes) ? bytes.s6_addr + 12 : NULL;
  inet_ntop (v4 != NULL ? AF_INET : AF_INET6, v4 != NULL ? v4 : bytes.s6_addr, socket->peer,
             sizeof socket->peer);
  socket->is_loopback = v4 != NULL ? *v4 == IN_LOOPBACKNET : IN6_IS_ADDR_LOOPBACK (&bytes);
  socket->peer_port = get_port (address);
}

/* Listening sockets come first. */
static gboolean
search_table (FILE *table, guint64 inode, StkTcpSocket *socket)
{
  guint8 is_listening[(G_MAXUINT16 + 1) / 8] = { 0 };
  char line[512];

  for (int i = 0; i < MAX_SOCKETS && fgets (line, sizeof line, table) != NULL; i++)
    {
      char *words[N_WORDS];
      char *rest = NULL;
      guint port;
      int n = 0;

      while (n < N_WORDS && (words[n] = strtok_r (n == 0 ? line : NULL, " ", &rest)) != NULL)
        n++;
      if (n < N_WORDS)
        continue;

      port = get_port (words[WORD_LOCAL]);
      if (g_ascii_strtoull (words[WORD_STATE], NULL, 16) == STATE_LISTENING)
        is_listening[port / 8] |= 1U << port % 8;
      if (g_ascii_strtoull (words[WORD_INODE], NULL, 10) == inode)
        {
          read_peer (words[WORD_PEER], socket);
          socket->local_port = port;
          socket->is_on_listening_port = (is_listening[port / 8] >> port % 8) & 1;
          return TRUE;
        }
    }
  return FALSE;
}

gboolean
stk_proc_find_tcp_socket (pid_t pid, guint64 inode, StkTcpSocket *socket)
{
  gboolean is_found = FALSE;

  g_return_val_if_fail (inode != 0 && socket != NULL, FALSE);

  for (int i = 0; i < 2 && !is_found; i++)
    {
      g_autofree char *path = g_strdup_printf ("/proc/%d/net/tcp%s", pid, i == 0 ? "" : "6");
      FILE *table = fopen (path, "re");

      if (table != NULL)
        {
          is_found = search_table (table, inode, socket);
          fclose (table);
        }
    }
  return is_found;
}
