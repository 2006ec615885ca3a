#include "protocol/target.h"

#include "protocol/kernel.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/ipc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MAX_INTERPRETERS 5
#define MAX_DYNAMIC_ENTRIES 4096
#define MAX_SECTIONS 64
#define SEGMENTS_PER_READ 7
/* The ELF hash of "GLIBC_2.34". */
#define HASH_OF_WHOLE_LIBC 0x069691b4
#define FIRST_LINE_SIZE 256

const StkAgentCall stk_agent_calls[] = {
  { SYS_shmctl, { -1, IPC_STAT } },
  { SYS_shmat, { -1 } },
  { SYS_madvise, { 0, 0, MADV_WIPEONFORK } },
  { SYS_madvise, { 0, 0, MADV_DONTDUMP } },
  { SYS_madvise, { 0, 0, MADV_DONTNEED } },
  { SYS_mprotect, { 0, 0, PROT_READ | PROT_WRITE } },
  { SYS_prctl, { PR_GET_NAME } },
  { SYS_prlimit64, { 0, RLIMIT_AS } },
  { SYS_getrusage },
  { SYS_futex, { 0, FUTEX_WAKE } },
  { SYS_rt_sigprocmask, { -1 } },
  { SYS_rt_sigaction },
  { SYS_rt_sigpending },
  { SYS_rt_sigreturn },
  { SYS_sigaltstack },
  { SYS_timer_create, { -1 } },
  { SYS_timer_settime, { -1 } },
  { SYS_timer_delete, { -1 } },
  { SYS_clock_gettime, { CLOCK_THREAD_CPUTIME_ID } },
  { SYS_nanosleep },
  { SYS_sched_yield },
  { SYS_getpid },
  { SYS_getppid },
  { SYS_gettid },
  { SYS_newfstatat },
  { SYS_pread64, { -1 } },
  { SYS_readlinkat },
  { SYS_getcwd },
  { SYS_socket, { AF_UNIX, -1 } },
  { SYS_connect, { -1 } },
  { SYS_getsockname, { -1 } },
  { SYS_getpeername, { -1 } },
  { SYS_getsockopt, { -1 } },
  { SYS_fcntl, { -1, F_SETFL } },
  { SYS_fcntl, { -1, F_DUPFD_CLOEXEC } },
};
const size_t stk_n_agent_calls = sizeof stk_agent_calls / sizeof *stk_agent_calls;

static bool
read_at (int fd, uint64_t offset, void *buffer, size_t size)
{
  return stk_syscall (SYS_pread64, fd, buffer, size, offset) == (long) size;
}

static void
read_text_at (int fd, uint64_t offset, char *text, size_t size)
{
  long length = stk_syscall (SYS_pread64, fd, text, size - 1, offset);

  text[length > 0 ? length : 0] = '\0';
}

static bool
names_sanitizer (const char *text)
{
  static const char *const runtimes[] = {
    "libasan.so",   "libtsan.so",       "liblsan.so",
    "libhwasan.so", "libclang_rt.asan", "libclang_rt.tsan",
  };

  for (size_t i = 0; i < sizeof runtimes / sizeof *runtimes; i++)
    if (strstr (text, runtimes[i]) != NULL)
      return true;
  return false;
}

/* For PT_LOAD, finds the segment that holds @address. */
static bool
find_segment (
    int fd, const Elf64_Ehdr *header, uint32_t type, uint64_t address, Elf64_Phdr *segment)
{
  Elf64_Phdr segments[SEGMENTS_PER_READ];

  for (unsigned i = 0; i < header->e_phnum; i++)
    {
      size_t n_left = header->e_phnum - i;

      if (i % SEGMENTS_PER_READ == 0
          && !read_at (fd, header->e_phoff + i * sizeof *segment, segments,
                       (n_left < SEGMENTS_PER_READ ? n_left : SEGMENTS_PER_READ) * sizeof *segment))
        return false;
      *segment = segments[i % SEGMENTS_PER_READ];
      if (segment->p_type == type
          && (type != PT_LOAD || address - segment->p_vaddr < segment->p_filesz))
        return true;
    }
  return false;
}

/* Finds the next entry with @tag, from *@index on. */
static bool
next_dynamic_entry (
    int fd, const Elf64_Phdr *dynamic, int64_t tag, unsigned *index, uint64_t *value)
{
  Elf64_Dyn entries[16];

  while (*index < MAX_DYNAMIC_ENTRIES)
    {
      long size = stk_syscall (SYS_pread64, fd, entries, sizeof entries,
                               dynamic->p_offset + *index * sizeof *entries);

      if (size < (long) sizeof *entries)
        return false;
      for (size_t i = 0; i < size / sizeof *entries; i++)
        {
          if (entries[i].d_tag == DT_NULL)
            return false;
          ++*index;
          *value = entries[i].d_un.d_val;
          if (entries[i].d_tag == tag)
            return true;
        }
    }
  return false;
}

static bool
names_loader (const char *text)
{
  return strncmp (text, "ld-linux", strlen ("ld-linux")) == 0;
}

/* Whether one of the names in the dynamic entries with @tag is such. */
static bool
has_name (int fd, const Elf64_Ehdr *header, int64_t tag, bool (*is_such) (const char *name))
{
  Elf64_Phdr dynamic;
  Elf64_Phdr segment;
  uint64_t strings;
  uint64_t name;
  unsigned index = 0;

  if (!find_segment (fd, header, PT_DYNAMIC, 0, &dynamic)
      || !next_dynamic_entry (fd, &dynamic, DT_STRTAB, &index, &strings)
      || !find_segment (fd, header, PT_LOAD, strings, &segment))
    return false;

  for (index = 0; next_dynamic_entry (fd, &dynamic, tag, &index, &name);)
    {
      char text[64];

      read_text_at (fd, strings - segment.p_vaddr + segment.p_offset + name, text, sizeof text);
      if (is_such (text))
        return true;
    }
  return false;
}

/* Each of the needed files and versions takes 16 bytes, and a version starts with its hash. */
static bool
needs_whole_libc (int fd, const Elf64_Ehdr *header)
{
  Elf64_Vernaux entries[24];
  Elf64_Phdr dynamic;
  Elf64_Phdr segment;
  uint64_t address;
  long size;

  if (!find_segment (fd, header, PT_DYNAMIC, 0, &dynamic)
      || !next_dynamic_entry (fd, &dynamic, DT_VERNEED, &(unsigned){ 0 }, &address)
      || !find_segment (fd, header, PT_LOAD, address, &segment))
    return false;

  size = stk_syscall (SYS_pread64, fd, entries, sizeof entries,
                      address - segment.p_vaddr + segment.p_offset);
  for (long i = 0; i < size / (long) sizeof *entries; i++)
    if (entries[i].vna_hash == HASH_OF_WHOLE_LIBC && !(entries[i].vna_flags & VER_FLG_WEAK))
      return true;
  return false;
}

static bool
is_go (int fd, const Elf64_Ehdr *header)
{
  Elf64_Shdr names;
  Elf64_Shdr section;
  char name[32];

  if (!read_at (fd, header->e_shoff + header->e_shstrndx * sizeof names, &names, sizeof names))
    return false;
  for (unsigned i = 0; i < header->e_shnum && i < MAX_SECTIONS
                       && read_at (fd, header->e_shoff + i * sizeof names, &section, sizeof names);
       i++)
    {
      read_text_at (fd, names.sh_offset + section.sh_name, name, sizeof name);
      if (strstr (name, ".gopclntab") != NULL)
        return true;
    }
  return false;
}

static StkRefusal
check_elf (int fd, bool *has_whole_libc)
{
  Elf64_Ehdr header;
  Elf64_Phdr interpreter;
  char loader[FIRST_LINE_SIZE];

  if (!read_at (fd, 0, &header, sizeof header) || header.e_ident[EI_CLASS] != ELFCLASS64
      || header.e_machine != STK_ARCH_ELF_MACHINE)
    return STK_REFUSAL_FOREIGN;
  if (!find_segment (fd, &header, PT_INTERP, 0, &interpreter))
    return has_name (fd, &header, DT_SONAME, names_loader) ? STK_REFUSAL_NONE
           : is_go (fd, &header)                           ? STK_REFUSAL_STATIC_GO
                                                           : STK_REFUSAL_STATIC;

  read_text_at (fd, interpreter.p_offset, loader, sizeof loader);
  if (strstr (loader, "ld-musl") != NULL || strstr (loader, "ld-uClibc") != NULL)
    return STK_REFUSAL_FOREIGN;
  if (has_whole_libc != NULL)
    *has_whole_libc = needs_whole_libc (fd, &header);
  return has_name (fd, &header, DT_NEEDED, names_sanitizer) ? STK_REFUSAL_SANITIZER
                                                            : STK_REFUSAL_NONE;
}

/* The loader ignores LD_PRELOAD in such a program. @fd is negative if the file is unreadable. */
static bool
gains_privilege (int fd, const struct stat *status)
{
  uid_t uid = stk_syscall (SYS_getuid);
  gid_t gid = stk_syscall (SYS_getgid);
  bool sets_gid = (status->st_mode & S_ISGID) && (status->st_mode & S_IXGRP);

  return uid != ((status->st_mode & S_ISUID) ? status->st_uid : (uid_t) stk_syscall (SYS_geteuid))
         || gid != (sets_gid ? status->st_gid : (gid_t) stk_syscall (SYS_getegid))
         || (uid != 0 && stk_syscall (SYS_fgetxattr, fd, "security.capability", NULL, 0) > 0);
}

static const char *
cut_interpreter (char *first_line)
{
  char *start = first_line + 2;
  char *end;

  while (*start == ' ' || *start == '\t')
    start++;
  for (end = start; *end != '\0' && *end != ' ' && *end != '\t' && *end != '\n';)
    end++;
  *end = '\0';
  return start;
}

StkRefusal
stk_target_inspect (int folder_fd, const char *path, const char *preload, bool *has_whole_libc)
{
  char first_line[FIRST_LINE_SIZE];
  StkRefusal refusal = STK_REFUSAL_NONE;
  bool is_script = true;

  for (int depth = 0; is_script && depth < MAX_INTERPRETERS; depth++)
    {
      struct stat status = { 0 };
      int fd;

      if (stk_syscall (SYS_newfstatat, folder_fd, path, &status, 0) != 0
          || !S_ISREG (status.st_mode))
        return STK_REFUSAL_NOT_FOUND;

      fd = stk_syscall (SYS_openat, folder_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
      read_text_at (fd, 0, first_line, sizeof first_line);
      is_script = first_line[0] == '#' && first_line[1] == '!';
      if (is_script)
        {
          folder_fd = AT_FDCWD;
          path = cut_interpreter (first_line);
        }
      else if (gains_privilege (fd, &status))
        refusal = STK_REFUSAL_PRIVILEGED;
      else if (strncmp (first_line, ELFMAG, SELFMAG) == 0)
        refusal = check_elf (fd, has_whole_libc);

      if (fd >= 0)
        stk_syscall (SYS_close, fd);
    }

  if (refusal == STK_REFUSAL_NONE && preload != NULL && names_sanitizer (preload))
    return STK_REFUSAL_SANITIZER;
  return refusal;
}

StkRefusal
stk_target_check (int folder_fd, const char *path, const char *preload)
{
  return stk_target_inspect (folder_fd, path, preload, NULL);
}

static bool
is_executable (const char *path)
{
  struct stat status = { 0 };

  return stk_syscall (SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0 && S_ISREG (status.st_mode)
         && (status.st_mode & 0111) != 0;
}

bool
stk_target_find (const char *name, const char *search_path, char *path, size_t path_size)
{
  size_t name_size = strlen (name) + 1;
  const char *folder = search_path != NULL ? search_path : "/bin:/usr/bin";

  if (strchr (name, '/') != NULL)
    folder = "";

  for (;;)
    {
      const char *end = strchrnul (folder, ':');
      size_t length = end - folder;

      if (length + 1 + name_size <= path_size)
        {
          memcpy (path, folder, length);
          if (length > 0)
            path[length++] = '/';
          memcpy (path + length, name, name_size);
          if (is_executable (path))
            return true;
        }
      if (*end == '\0')
        return false;
      folder = end + 1;
    }
}
