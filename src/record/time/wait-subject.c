#include "record/time/wait-subject.h"

#include <linux/futex.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "arch/arch.h"
#include "base/procfs-files.h"
#include "record/session/clock.h"
#include "record/session/session-private.h"

/* Searching for a pipe's other end, a socket's peer or a lock's holder gets this part of the time.
 */
#define SEARCH_SHARE 50
#define SEARCH_BURST (10 * STK_MILLISECOND)
#define MAX_PROCESSES_SEARCHED 64
#define MAX_KNOWN 65536
/* A pipe changes hands, as when a shell starts a pipeline. */
#define MIN_TRUST (20 * STK_MILLISECOND)

typedef struct
{
  StkSleepSite site;
  gint64 first_ns;
  gint64 until_ns;
} Known;

typedef struct
{
  StkSession *session;
  const StkTrackedThread *thread;
  StkSleepSite *site;
  gboolean *has_other_party;
} Search;

static void
set_words (const Search *self, const char *words, StkSubjectFlags flags)
{
  self->site->on = stk_builder_intern (stk_session_get_builder (self->session), words);
  self->site->flags |= flags;
}

static StkThreadId
find_thread (const Search *self, gint64 tid)
{
  return stk_tasks_find_thread (stk_session_get_tasks (self->session), tid,
                                stk_session_get_time (self->session));
}

/* The youngest holder is the likeliest: a parent that made the pipe may not have closed it yet. */
static void
find_holder (const Search *self, const char *name, StkFileUse use)
{
  g_autoptr (GPtrArray) processes =
      stk_tasks_list_processes (stk_session_get_tasks (self->session));
  gint64 best_ns = -1;

  for (guint i = 0; i < MIN (processes->len, MAX_PROCESSES_SEARCHED); i++)
    {
      const StkTrackedProcess *process = processes->pdata[processes->len - 1 - i];

      if (process != self->thread->process && process->start_ns > best_ns
          && stk_proc_has_descriptor ((pid_t) process->pid, name, use))
        {
          self->site->peer = find_thread (self, process->pid);
          best_ns = process->start_ns;
        }
    }
}

static void
describe_socket (const Search *self, guint64 inode)
{
  gboolean is_whole = stk_session_get_options (self->session)->full_command_lines;
  g_autofree char *words = NULL;
  StkTcpSocket socket;

  if (!stk_proc_find_tcp_socket ((pid_t) self->thread->process->pid, inode, &socket))
    {
      set_words (self, "socket", 0);
      return;
    }

  if (socket.is_on_listening_port)
    words = g_strdup_printf ("clients of TCP port %u", socket.local_port);
  else if (socket.is_loopback || is_whole)
    words = g_strdup_printf (strchr (socket.peer, ':') != NULL ? "TCP [%s]:%u" : "TCP %s:%u",
                             socket.peer, socket.peer_port);
  else
    words = g_strdup_printf ("TCP port %u of another host", socket.peer_port);
  set_words (self, words, socket.is_on_listening_port ? STK_SUBJECT_CLIENT : STK_SUBJECT_SERVER);
}

static void
charge_search (const Search *self, gint64 since_ns)
{
  StkSubjectCache *cache = stk_session_get_subject_cache (self->session);

  cache->next_search_ns = MAX (cache->next_search_ns, since_ns - SEARCH_BURST * SEARCH_SHARE)
                          + (stk_session_get_time (self->session) - since_ns) * SEARCH_SHARE;
}

/* A lock changes hands too often to remember its holder. */
static void
describe_file_lock (const Search *self, int fd)
{
  g_autofree char *name =
      stk_proc_read_descriptor ((pid_t) self->thread->process->pid, (pid_t) self->thread->tid, fd);
  gint64 now_ns = stk_session_get_time (self->session);

  if (name == NULL)
    return;
  set_words (self, name, 0);
  *self->has_other_party = TRUE;
  if (now_ns < stk_session_get_subject_cache (self->session)->next_search_ns)
    return;
  find_holder (self, name, STK_FILE_LOCKING);
  charge_search (self, now_ns);
}

static void
describe_slowly (const Search *self, const char *name, gboolean is_output)
{
  StkSubjectCache *cache = stk_session_get_subject_cache (self->session);
  g_autofree char *key =
      g_strdup_printf ("%s %d %u", name, is_output, self->thread->process->row.id);
  gint64 now_ns = stk_session_get_time (self->session);
  gboolean is_pipe = *name != 's';
  Known *known;

  *self->has_other_party = is_pipe;
  if (is_pipe)
    set_words (self, *name == '/' ? name : "pipe", 0);
  if (cache->known == NULL)
    cache->known = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  known = g_hash_table_lookup (cache->known, key);
  if ((known == NULL || now_ns > known->until_ns) && now_ns >= cache->next_search_ns)
    {
      if (known == NULL)
        {
          if (g_hash_table_size (cache->known) >= MAX_KNOWN)
            g_hash_table_remove_all (cache->known);
          known = g_memdup2 (&(Known){ .first_ns = now_ns }, sizeof *known);
          g_hash_table_insert (cache->known, g_steal_pointer (&key), known);
        }
      if (is_pipe)
        find_holder (self, name, is_output ? STK_FILE_READING : STK_FILE_WRITING);
      else
        describe_socket (self, g_ascii_strtoull (strchr (name, '[') + 1, NULL, 10));
      known->site = *self->site;
      known->until_ns = is_pipe ? now_ns + MAX (now_ns - known->first_ns, MIN_TRUST) : G_MAXINT64;
      charge_search (self, now_ns);
    }

  if (known != NULL)
    *self->site = (StkSleepSite){ self->site->stack, self->site->state, known->site.on,
                                  known->site.peer, known->site.flags };
}

static gboolean
is_named_pipe (const Search *self, int fd, const char *name)
{
  return *name == '/' && self->site->state != STK_STATE_DISK
         && stk_proc_read_descriptor_type ((pid_t) self->thread->process->pid,
                                           (pid_t) self->thread->tid, fd)
                == S_IFIFO;
}

static void
describe_descriptor (const Search *self, int fd, gboolean is_output)
{
  g_autofree char *name =
      stk_proc_read_descriptor ((pid_t) self->thread->process->pid, (pid_t) self->thread->tid, fd);

  if (name == NULL)
    return;

  if (g_str_has_prefix (name, "pipe:[") || g_str_has_prefix (name, "socket:[")
      || is_named_pipe (self, fd, name))
    describe_slowly (self, name, is_output);
  else if (g_str_has_prefix (name, "/dev/pts/") || g_str_has_prefix (name, "/dev/tty"))
    set_words (self, "terminal", is_output ? 0 : STK_SUBJECT_OUTSIDE);
  else if (g_str_equal (name, "anon_inode:[timerfd]"))
    set_words (self, "timer", 0);
  else if (g_str_has_prefix (name, "anon_inode:"))
    set_words (self, g_strstrip (g_strdelimit (name + strlen ("anon_inode:"), "[]", ' ')), 0);
  else
    set_words (self, name, 0);
  self->site->flags |= is_output ? STK_SUBJECT_OUTPUT : 0;
}

static void
describe_queue (const Search *self, int fd, gboolean is_output)
{
  g_autofree char *name =
      stk_proc_read_descriptor ((pid_t) self->thread->process->pid, (pid_t) self->thread->tid, fd);

  if (name != NULL && *name == '/')
    describe_slowly (self, name, is_output);
  self->site->flags |= is_output ? STK_SUBJECT_OUTPUT : 0;
}

/* Programs poll one descriptor to read it with a timeout. */
static void
describe_poll (const Search *self, const StkSystemCall *call)
{
  struct
  {
    gint32 fd;
    gint16 events;
  } entry;

  if (call->arguments[1] == 1
      && stk_process_memory_read ((pid_t) self->thread->tid, call->arguments[0], &entry,
                                  sizeof entry)
             == sizeof entry)
    describe_descriptor (self, entry.fd, entry.events == POLLOUT);
}

/* A join waits while a word still holds the other thread's id. */
static void
describe_futex (const Search *self, const StkSystemCall *call)
{
  if (self->site->state == STK_STATE_JOIN)
    self->site->peer = find_thread (self, (gint32) call->arguments[2]);
  else if ((call->arguments[1] & FUTEX_PRIVATE_FLAG) && call->arguments[3] == 0)
    set_words (self, "futex", STK_SUBJECT_SIBLING);
}

gboolean
stk_wait_subject_find (StkSession *session,
                       const StkTrackedThread *thread,
                       const StkSystemCall *call,
                       StkSleepSite *site)
{
  gboolean has_other_party = FALSE;
  const Search search = { session, thread, site, &has_other_party };
  int first = (int) call->arguments[0];

  switch (stk_arch_get_generic_call (call->number))
    {
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_preadv2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_getdents64:
      describe_descriptor (&search, first, FALSE);
      break;

    case SYS_flock:
    case SYS_fcntl:
      describe_file_lock (&search, first);
      break;

    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_connect:
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_sync_file_range:
    case SYS_fallocate:
    case SYS_ftruncate:
      describe_descriptor (&search, first, TRUE);
      break;

    case SYS_accept:
    case SYS_accept4:
      describe_descriptor (&search, first, FALSE);
      site->flags |= STK_SUBJECT_OUTSIDE;
      break;

    case SYS_mq_timedreceive:
      describe_queue (&search, first, FALSE);
      break;

    case SYS_mq_timedsend:
      describe_queue (&search, first, TRUE);
      break;

    case SYS_msgrcv:
      set_words (&search, "message queue", 0);
      break;

    case SYS_msgsnd:
      set_words (&search, "message queue", STK_SUBJECT_OUTPUT);
      break;

    case SYS_ppoll:
      describe_poll (&search, call);
      break;

    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
      set_words (&search, "signal", STK_SUBJECT_OUTSIDE);
      break;

    case SYS_wait4:
      site->peer = first > 0 ? find_thread (&search, first) : 0;
      break;

    case SYS_futex:
      describe_futex (&search, call);
      break;

    default:
      break;
    }
  return has_other_party && site->peer == 0;
}
