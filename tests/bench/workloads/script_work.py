"""Python that does little but call functions, or make objects. Usage: script_work.py KIND SCALE"""

import sys


class Point:
    def __init__(self, x, y):
        self.x = x
        self.y = y


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def calls():
    return fibonacci(28)


def allocations():
    rows = [{"id": i, "name": f"row {i}", "at": Point(i, i * 0.5)} for i in range(40000)]
    return sum(len(row["name"].split()) + row["at"].x for row in rows)


work = {"calls": calls, "allocations": allocations}[sys.argv[1]]
print(sum(work() for _ in range(1 + int(float(sys.argv[2]) * 10))))
