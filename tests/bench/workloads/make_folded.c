/* make_folded: write a large, deterministic folded-stacks file to stdout.
 *
 * usage: make_folded [scale] > big.folded
 *
 * Scale 1 gives 100,000 distinct stacks. They come from a random call tree:
 * each new stack branches off an earlier one, usually near its leaf, so stacks
 * share long prefixes. Names look like demangled C++; a few functions and a
 * few stacks are much hotter than the rest. Totals go to stderr.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT(array) (sizeof (array) / sizeof *(array))

enum
{
  STACKS_PER_SCALE = 100000,
  FUNCTION_COUNT = 20000,
  NAME_BYTES = 160,
  MAX_NEW_FRAMES = 5,
  MIN_DEPTH = 8,
  MAX_DEPTH = 96
};

/* Node 0 is the root, so 0 also means "none" in the child and sibling links. */
struct node
{
  uint32_t parent, first_child, next_sibling, function, depth;
};

static char names[FUNCTION_COUNT][NAME_BYTES];
static struct node *nodes;
static uint32_t node_count = 1;

static uint32_t
random_below (uint32_t limit)
{
  static uint64_t x = 0x9e3779b97f4a7c15u;
  x ^= x << 13;
  x ^= x >> 7;
  x ^= x << 17;
  return (uint32_t) (x >> 32) % limit;
}

static void
make_names (void)
{
  static const char *const spaces[] = { "net", "db", "ui", "core", "rpc", "gfx", "io", "sql" };
  static const char *const classes[] = { "Parser", "Session", "Buffer", "Planner",
                                         "Cache",  "Index",   "Layout", "Channel" };
  static const char *const methods[] = { "run",    "visit",  "flush",  "lookup",
                                         "insert", "decode", "update", "operator()" };
  static const char *const parameters[] = {
    "",         "",
    "",         "int",
    "bool",     "char const*",
    "Context&", "std::vector<int, std::allocator<int> > const&"
  };
  for (int i = 0; i < FUNCTION_COUNT; i++)
    {
      const char *space = spaces[random_below (COUNT (spaces))];
      const char *type = classes[random_below (COUNT (classes))];
      const char *templated = random_below (5) ? "" : "<std::string>";
      const char *method = methods[random_below (COUNT (methods))];
      const char *parameter = parameters[random_below (COUNT (parameters))];
      snprintf (names[i], NAME_BYTES, "%s::%s%d%s::%s(%s)", space, type, i, templated, method,
                parameter);
    }
}

static int
has_child (uint32_t parent, uint32_t function)
{
  for (uint32_t n = nodes[parent].first_child; n; n = nodes[n].next_sibling)
    if (nodes[n].function == function)
      return 1;
  return 0;
}

/* Siblings never share a function, which makes every stack distinct. */
static uint32_t
add_child (uint32_t parent)
{
  uint32_t function;
  do
    function = random_below (1 + random_below (1 + random_below (FUNCTION_COUNT)));
  while (has_child (parent, function));
  nodes[node_count] = (struct node){ .parent = parent,
                                     .next_sibling = nodes[parent].first_child,
                                     .function = function,
                                     .depth = nodes[parent].depth + 1 };
  nodes[parent].first_child = node_count;
  return node_count++;
}

static void
print_path (uint32_t node)
{
  if (node == 0)
    {
      fputs ("main", stdout);
      return;
    }
  print_path (nodes[node].parent);
  putchar (';');
  fputs (names[nodes[node].function], stdout);
}

int
main (int argc, char **argv)
{
  double scale = argc > 1 ? atof (argv[1]) : 1;
  if (!(scale > 0 && scale <= 1000))
    {
      fprintf (stderr, "usage: make_folded [scale] > big.folded\n");
      return 2;
    }
  long stacks = (long) (scale * STACKS_PER_SCALE);
  nodes = calloc ((size_t) stacks * (MIN_DEPTH + MAX_NEW_FRAMES) + 1, sizeof *nodes);
  if (!nodes)
    return 1;
  make_names ();

  unsigned long long samples = 0, frames = 0;
  for (long i = 0; i < stacks; i++)
    {
      uint32_t node = random_below (node_count);
      while (nodes[node].depth + MAX_NEW_FRAMES > MAX_DEPTH)
        node = nodes[node].parent;
      for (int added = 1 + (int) random_below (MAX_NEW_FRAMES);
           added > 0 || nodes[node].depth < MIN_DEPTH; added--)
        node = add_child (node);
      uint32_t weight = 10000 / (1 + random_below (10000));
      print_path (node);
      printf (" %u\n", weight);
      samples += weight;
      frames += nodes[node].depth + 1;
    }
  fprintf (stderr, "stacks=%ld frames=%llu tree_nodes=%u samples=%llu\n", stacks, frames,
           node_count, samples);
  free (nodes);
  return fflush (stdout) == 0 && !ferror (stdout) ? 0 : 1;
}
