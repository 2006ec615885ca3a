/* A seccomp filter that kills for a call which the agent makes, and these programs don't. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define KILL_FOR(number)                                                                           \
  BPF_JUMP (BPF_JMP | BPF_JEQ, number, 0, 1), BPF_STMT (BPF_RET, SECCOMP_RET_KILL_PROCESS)

static struct sock_filter deadly_steps[] = {
  BPF_STMT (BPF_LD | BPF_W | BPF_ABS, 0),
  KILL_FOR (SYS_gettid),
  KILL_FOR (SYS_readlinkat),
  KILL_FOR (SYS_rt_sigreturn),
  BPF_STMT (BPF_RET, SECCOMP_RET_ALLOW),
};
static struct sock_fprog deadly_filter = { sizeof deadly_steps / sizeof *deadly_steps,
                                           deadly_steps };
