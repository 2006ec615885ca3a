// What the tests record under HotSpot. The first argument names a scene, which prints its own
// measurements as NAME=NUMBER.
import java.io.File;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.Phaser;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;

public class Scenes {
  static volatile long sink;

  static int line() {
    return new Throwable().getStackTrace()[1].getLineNumber();
  }

  static long cpuTime() {
    return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
  }

  static void sleep(int milliseconds) {
    try {
      Thread.sleep(milliseconds);
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  static Thread start(String name, Runnable work) {
    Thread thread = new Thread(work, name);
    thread.start();
    return thread;
  }

  // Small enough to be inlined, and slow enough to be where the samples fall.
  static long divide(long value, long by) {
    return (value + 0x7000000000000000L) / by;
  }

  static long spin(long value) {
    for (int i = 3; i < 2000; i++)
      value = divide(value, i);
    return value;
  }

  static void spinFor(int milliseconds) {
    for (long end = cpuTime() + milliseconds * 1000000L; cpuTime() < end;)
      for (int i = 0; i < 20; i++)
        sink = spin(sink);
  }

  static final int HEAVY_LINE = line() + 2;
  static void heavy() {
    spinFor(700);
  }

  static void light() {
    spinFor(500);
  }

  static void descend(int depth) {
    if (depth > 1)
      descend(depth - 1);
    else
      spinFor(50);
  }

  static void timed(String name, Runnable work) {
    long start = cpuTime();
    work.run();
    System.out.println(name + "_ns=" + (cpuTime() - start));
  }

  static void collect() {
    List<int[]> kept = new ArrayList<>();
    for (int i = 0; i < 300000; i++)
      kept.add(new int[2]);
    System.gc();
    sink = kept.size();
  }

  static void cpu() {
    timed("heavy", Scenes::heavy);
    timed("light", Scenes::light);
    descend(300);
    collect();
    System.out.println("heavy_line=" + HEAVY_LINE);
  }

  static final Object monitor = new Object();
  static final ReentrantLock lock = new ReentrantLock();
  static final AtomicLong monitorWait = new AtomicLong(), lockWait = new AtomicLong();

  static void holdMonitor() {
    long start = System.nanoTime();
    synchronized (monitor) {
      monitorWait.addAndGet(System.nanoTime() - start);
      sleep(100);
    }
  }

  static void holdLock() {
    long start = System.nanoTime();
    lock.lock();
    lockWait.addAndGet(System.nanoTime() - start);
    sleep(100);
    lock.unlock();
  }

  static void awaitWork(ArrayBlockingQueue<Object> queue) {
    try {
      queue.take();
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  static void locks() throws InterruptedException {
    ArrayBlockingQueue<Object> queue = new ArrayBlockingQueue<>(1);
    List<Thread> threads = new ArrayList<>();

    start("Größenprüfer-\u4e00-of-the-pool", () -> awaitWork(queue));
    for (int i = 0; i < 4; i++) {
      threads.add(start("request-handler-thread-" + i, Scenes::holdMonitor));
      threads.add(start("ledger-" + i, Scenes::holdLock));
    }
    for (Thread thread : threads)
      thread.join();
    queue.put(queue);
    System.out.println("monitor_ns=" + monitorWait + "\nlock_ns=" + lockWait);
  }

  static final Phaser bothHold = new Phaser(3);

  static void takeMonitorFirst() {
    synchronized (monitor) {
      bothHold.arriveAndAwaitAdvance();
      lock.lock();
    }
  }

  static void takeLockFirst() {
    lock.lock();
    bothHold.arriveAndAwaitAdvance();
    synchronized (monitor) {
      sink++;
    }
  }

  static void deadlock() {
    start("first", Scenes::takeMonitorFirst);
    start("second", Scenes::takeLockFirst);
    bothHold.arriveAndAwaitAdvance();
    sleep(900);
    System.exit(0);
  }

  static void rest() {
    sleep(20);
  }

  // Works and rests until a recording of it has lasted a while.
  static void serve(File capture) {
    spinFor(100);
    System.out.println("ready");
    while (!capture.exists())
      rest();
    for (int i = 0; i < 10; i++) {
      spinFor(30);
      rest();
    }
  }

  static void look() {
    TreeMap<String, String> variables = new TreeMap<>(System.getenv());

    variables.remove("_");
    System.out.println(variables);
    System.out.println(ManagementFactory.getRuntimeMXBean().getInputArguments());
    System.out.println(new File("/tmp/perf-" + ProcessHandle.current().pid() + ".map").exists());
  }

  public static void main(String[] arguments) throws InterruptedException {
    switch (arguments[0]) {
      case "cpu" -> cpu();
      case "locks" -> locks();
      case "deadlock" -> deadlock();
      case "serve" -> serve(new File(arguments[1]));
      default -> look();
    }
  }
}
