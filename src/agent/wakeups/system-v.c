/* The wrappers of System V's semaphores and message queues. */
#include "agent/locks/sites.h"
#include "agent/wakeups/real.h"
#include "agent/wakeups/wakeups.h"

typedef struct
{
  uint64_t begin_ns; /* 0 unless it may wait */
  uint64_t object;
} Operation;

/* A call's first operation stands for all of them. */
static Operation
begin (int id, const struct sembuf *operations, size_t count, const void *caller)
{
  uint64_t now_ns = stk_wakeups_begin ();
  uint64_t object;

  if (now_ns == 0 || count == 0 || !stk_wakeups_can_read (operations, sizeof *operations))
    return (Operation){ 0 };

  object = stk_mix (stk_mix (SYS_semtimedop, id), operations->sem_num) | 1;
  if (operations->sem_op <= 0)
    return (Operation){ operations->sem_flg & IPC_NOWAIT ? 0 : now_ns, object };
  stk_wakeups_post (object, STK_POST_SHARED, caller);
  return (Operation){ 0 };
}

static int
end (Operation self, int result, const void *caller)
{
  if (result == 0)
    stk_wakeups_end_wait (self.object, STK_WOKEN_SEMAPHORE, caller, self.begin_ns);
  else if (errno == EAGAIN)
    stk_wakeups_end_wait (0, STK_WOKEN_SEMAPHORE | STK_WOKEN_TIMED_OUT, caller, self.begin_ns);
  return result;
}

STK_EXPORT int
semop (int semid, struct sembuf *sops, size_t nsops)
{
  Operation operation = begin (semid, sops, nsops, STK_CALLER);

  if (operation.begin_ns == 0)
    return STK_NEXT (semop) (semid, sops, nsops);
  return end (operation, STK_NEXT (semop) (semid, sops, nsops), STK_CALLER);
}

STK_EXPORT int
semtimedop (int semid, struct sembuf *sops, size_t nsops, const struct timespec *timeout)
{
  Operation operation = begin (semid, sops, nsops, STK_CALLER);

  if (operation.begin_ns == 0)
    return STK_NEXT (semtimedop) (semid, sops, nsops, timeout);
  return end (operation, STK_NEXT (semtimedop) (semid, sops, nsops, timeout), STK_CALLER);
}

static uint64_t
name_queue (int id)
{
  return stk_mix (stk_mix (SYS_msgrcv, id), 0) | 1;
}

STK_EXPORT int
msgsnd (int msqid, const void *msgp, size_t msgsz, int msgflg)
{
  uint64_t begin_ns = stk_wakeups_begin () != 0
                          ? stk_wakeups_post (name_queue (msqid), STK_POST_SHARED, STK_CALLER)
                          : 0;
  int result = STK_NEXT (msgsnd) (msqid, msgp, msgsz, msgflg);

  if (result == 0 && !(msgflg & IPC_NOWAIT))
    stk_wakeups_end_wait (name_queue (msqid), STK_WOKEN_READ | STK_WOKEN_OUTPUT, STK_CALLER,
                          begin_ns);
  return result;
}

/* A receiver of one type of message may be paired with the sender of another. */
STK_EXPORT ssize_t
msgrcv (int msqid, void *msgp, size_t msgsz, long msgtyp, int msgflg)
{
  uint64_t begin_ns = stk_wakeups_begin ();
  ssize_t result = STK_NEXT (msgrcv) (msqid, msgp, msgsz, msgtyp, msgflg);

  if (result >= 0)
    stk_wakeups_end_wait (name_queue (msqid), STK_WOKEN_READ | (msgtyp != 0 ? STK_WOKEN_VAGUE : 0),
                          STK_CALLER, begin_ns);
  return result;
}
