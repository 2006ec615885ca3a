#include "agent/rlimits.h"

#include "protocol/rlimits.h"

/* A hard limit can't be raised again, so it gets at once all that the agent may come to need. */
#define HARD_EXCESS ((rlim_t) 4 << 30)

typedef struct
{
  int resource;
  struct rlimit own;    /* as the program knows it */
  struct rlimit kernel; /* as last set */
} Limit;

static Limit limits[STK_N_LIMITS] = { { RLIMIT_AS }, { RLIMIT_DATA } };
static bool has_started;
static size_t shared_size;
static _Atomic size_t private_size;

static rlim_t
add (rlim_t a, rlim_t b, rlim_t most)
{
  return a < most && b < most - a ? a + b : most;
}

static size_t
get_footprint (const Limit *self)
{
  return _end - __ehdr_start + private_size + (self->resource == RLIMIT_AS ? shared_size : 0);
}

static struct rlimit
raise_limit (const Limit *self, struct rlimit own, rlim_t most)
{
  rlim_t hard = add (own.rlim_max, HARD_EXCESS, most);

  return (struct rlimit){ add (own.rlim_cur, get_footprint (self), hard), hard };
}

static struct rlimit
read_kernel (const Limit *self)
{
  struct rlimit kernel = self->kernel;

  stk_syscall (SYS_prlimit64, 0, self->resource, NULL, &kernel);
  return kernel;
}

/* A limit that was set behind the agent's back is the program's own. */
static struct rlimit
get_own (const Limit *self, struct rlimit kernel)
{
  bool is_ours = kernel.rlim_max == self->kernel.rlim_max && kernel.rlim_cur >= self->own.rlim_cur
                 && kernel.rlim_cur - self->own.rlim_cur <= HARD_EXCESS;

  return is_ours ? self->own : kernel;
}

/* Another thread may map memory meanwhile, and set its higher limit before this one does. */
static bool
follow_footprint (Limit *self)
{
  size_t footprint;

  if (self->own.rlim_cur == RLIM_INFINITY)
    return true;

  do
    {
      struct rlimit kernel = read_kernel (self);

      footprint = get_footprint (self);
      self->own = get_own (self, kernel);
      self->kernel = raise_limit (self, self->own, kernel.rlim_max);
      stk_syscall (SYS_prlimit64, 0, self->resource, &self->kernel, NULL);
    }
  while (footprint != get_footprint (self));
  return footprint <= stk_limit_get_room (self->own.rlim_cur, self->kernel.rlim_max);
}

void
stk_limits_start (const StkLimitExcess *inherited, size_t region_size)
{
  shared_size = region_size;
  for (int i = 0; i < STK_N_LIMITS; i++)
    {
      Limit *limit = &limits[i];

      limit->kernel = (struct rlimit){ RLIM_INFINITY, RLIM_INFINITY };
      limit->own = limit->kernel = read_kernel (limit);
      if (limit->kernel.rlim_cur != RLIM_INFINITY
          && inherited->of[i].rlim_cur < limit->kernel.rlim_cur)
        limit->own.rlim_cur -= inherited->of[i].rlim_cur;
      if (limit->kernel.rlim_max != RLIM_INFINITY
          && inherited->of[i].rlim_max < limit->kernel.rlim_max)
        limit->own.rlim_max -= inherited->of[i].rlim_max;
    }
  has_started = true;
  stk_limits_resume ();
}

bool
stk_limits_add_private (long size)
{
  bool has_room = true;

  private_size += size;
  for (int i = 0; has_started && i < STK_N_LIMITS; i++)
    has_room &= follow_footprint (&limits[i]);
  return has_room;
}

bool
stk_limits_is_raised (int resource)
{
  return has_started && (resource == RLIMIT_AS || resource == RLIMIT_DATA);
}

/* The call is the program's, so no filter is asked. Whether a hard limit may rise is left to the
 * kernel.
 */
long
stk_limits_exchange (int resource, const struct rlimit *wanted, struct rlimit *old)
{
  Limit *self = &limits[resource == RLIMIT_DATA];
  struct rlimit kernel = { 0 };
  long result = stk_syscall6 (SYS_prlimit64, 0, resource, 0, (long) &kernel, 0, 0);
  struct rlimit own = get_own (self, kernel);

  if (result == 0 && wanted != NULL)
    {
      if (wanted->rlim_cur > wanted->rlim_max)
        return -EINVAL;

      kernel = raise_limit (self, *wanted,
                            wanted->rlim_max > own.rlim_max ? RLIM_INFINITY : kernel.rlim_max);
      result = stk_syscall6 (SYS_prlimit64, 0, resource, (long) &kernel, 0, 0, 0);
      if (result == 0)
        *self = (Limit){ resource, *wanted, kernel };
    }
  if (result == 0 && old != NULL)
    *old = own;
  return result;
}

struct rlimit
stk_limits_raise_for_peer (int resource, struct rlimit wanted)
{
  size_t footprint = get_footprint (&limits[resource == RLIMIT_DATA]);

  return (struct rlimit){ add (wanted.rlim_cur, footprint, RLIM_INFINITY),
                          add (wanted.rlim_max, footprint, RLIM_INFINITY) };
}

bool
stk_limits_hand_over (StkLimitExcess *excess)
{
  bool has_room = true;

  for (int i = 0; i < STK_N_LIMITS; i++)
    {
      struct rlimit kernel = read_kernel (&limits[i]);
      struct rlimit own = get_own (&limits[i], kernel);
      size_t size = STK_AGENT_BASE_SIZE + (limits[i].resource == RLIMIT_AS ? shared_size : 0);

      excess->of[i] =
          (struct rlimit){ kernel.rlim_cur - own.rlim_cur, kernel.rlim_max - own.rlim_max };
      /* The loader maps the agent's file before the agent can make room for it. */
      has_room &= size <= stk_limit_get_room (own.rlim_cur, kernel.rlim_max)
                  && (excess->of[i].rlim_cur > 0 || own.rlim_cur > 4 * STK_AGENT_BASE_SIZE);
    }
  return has_room;
}

void
stk_limits_restore (int pid)
{
  for (int i = 0; has_started && i < STK_N_LIMITS; i++)
    if (limits[i].own.rlim_cur != RLIM_INFINITY)
      {
        struct rlimit own = get_own (&limits[i], read_kernel (&limits[i]));

        stk_syscall (SYS_prlimit64, pid, limits[i].resource, &own, NULL);
      }
}

void
stk_limits_resume (void)
{
  stk_limits_add_private (0);
}
