// Waits for each of Rust's locks, idles in the ways that look like them, and prints the times.
use std::sync::{Condvar, Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};

static QUEUE: Mutex<()> = Mutex::new(());
static WRITTEN: RwLock<()> = RwLock::new(());
static READ: RwLock<()> = RwLock::new(());
static READY: Mutex<bool> = Mutex::new(false);
static CHANGED: Condvar = Condvar::new();

fn time(name: &'static str, wait: fn()) -> thread::JoinHandle<()> {
    thread::spawn(move || {
        let begin = Instant::now();
        wait();
        println!("{}={}", name, begin.elapsed().as_nanos());
    })
}

fn idle() {
    let _ready = CHANGED.wait_while(READY.lock().unwrap(), |ready| !*ready);
}

#[inline(never)]
fn hold_all() -> [thread::JoinHandle<()>; 5] {
    let _guards = (QUEUE.lock(), WRITTEN.write(), READ.read());
    let threads = [
        time("queue", || drop(QUEUE.lock())),
        time("written", || drop(WRITTEN.read())),
        time("read", || drop(READ.write())),
        time("condition", idle),
        time("parked", thread::park),
    ];
    thread::sleep(Duration::from_millis(500));
    threads
}

fn main() {
    // Its counter now has the value that a mutex waits on.
    CHANGED.notify_one();
    CHANGED.notify_one();

    let threads = hold_all();
    *READY.lock().unwrap() = true;
    CHANGED.notify_one();
    for thread in threads {
        thread.thread().unpark();
        thread.join().unwrap();
    }
}
