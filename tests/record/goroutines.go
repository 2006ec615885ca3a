// Scenes for test-go.c. Each prints its own answers as NAME=NUMBER.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

const (
	phase          = 600 * time.Millisecond
	threadCPUClock = 3
)

var sink uint64

func cpuTime() time.Duration {
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, threadCPUClock, uintptr(unsafe.Pointer(&now)), 0)
	return time.Duration(now.Nano())
}

func useCPU(name string, step func()) {
	start := cpuTime()
	for cpuTime()-start < phase {
		for lap := time.Now(); time.Since(lap) < 5*time.Millisecond; {
			step()
		}
	}
	fmt.Printf("%s=%d\n", name, cpuTime()-start)
}

func mix(rounds int) {
	for i := 0; i < rounds; i++ {
		sink = sink*6364136223846793005 + 1
	}
}

//go:noinline
func compute() { mix(300000) }

//go:noinline
func descend(depth int) uint64 {
	var ballast [32]uint64
	if depth == 0 {
		mix(300000)
		return sink
	}
	ballast[depth%32] = descend(depth - 1)
	return ballast[sink%32]
}

var garbage []byte

//go:noinline
func litter() { garbage = make([]byte, 64<<10) }

func cpu() {
	zeros, _ := syscall.Open("/dev/zero", syscall.O_RDONLY, 0)
	buffer := make([]byte, 4<<20)
	runtime.LockOSThread()
	useCPU("compute", compute)
	useCPU("read", func() { syscall.Read(zeros, buffer) })
	useCPU("descend", func() { descend(400) })
	for start := cpuTime(); cpuTime()-start < phase/3; {
		litter()
	}
}

type store struct {
	name   [5]string
	lock   sync.Mutex
	other  sync.Mutex
	shared sync.RWMutex
	hits   int
}

var waited sync.Map

func timed(name string, wait func()) {
	start := time.Now()
	wait()
	sum, _ := waited.LoadOrStore(name, new(int64))
	atomic.AddInt64(sum.(*int64), int64(time.Since(start)))
}

// None of the holders ever waits for its lock.
//
//go:noinline
func (s *store) reload(held chan<- bool) {
	s.lock.Lock()
	if s.hits < 0 {
		s.lock.Unlock()
		return
	}
	close(held)
	time.Sleep(phase)
	s.lock.Unlock()
}

//go:noinline
func (s *store) scan(held chan<- bool) {
	s.shared.RLock()
	defer s.shared.RUnlock()
	close(held)
	for start := time.Now(); time.Since(start) < phase; {
		compute()
	}
}

//go:noinline
func (s *store) holdOther(done <-chan bool) {
	s.other.Lock()
	defer s.other.Unlock()
	<-done
}

//go:noinline
func (s *store) holdNoLonger(done <-chan bool) {
	s.lock.Lock()
	s.hits++
	s.lock.Unlock()
	<-done
	s.hits++
}

//go:noinline
func (s *store) get() {
	s.lock.Lock()
	s.hits++
	s.lock.Unlock()
}

//go:noinline
func (s *store) put() {
	s.shared.Lock()
	s.hits++
	s.shared.Unlock()
}

//go:noinline
func nap() { time.Sleep(phase) }

//go:noinline
func receive(jobs <-chan bool) { <-jobs }

var theStore *store

func waits() {
	var all sync.WaitGroup
	start := func(work func()) {
		all.Add(1)
		go func() { work(); all.Done() }()
	}
	s, done := new(store), make(chan bool)
	first, second := make(chan bool), make(chan bool)

	theStore = s
	go s.holdOther(done)
	go s.holdNoLonger(done)
	time.Sleep(phase / 3)
	start(func() { s.reload(first) })
	start(func() { s.scan(second) })
	for i := 0; i < 3; i++ {
		start(func() { <-first; timed("get", s.get) })
	}
	start(func() { <-second; timed("put", s.put) })
	start(func() { timed("nap", nap); close(done) })
	start(func() { timed("receive", func() { receive(done) }) })
	all.Wait()
	time.Sleep(phase / 10)
	waited.Range(func(name, sum any) bool {
		fmt.Printf("%s=%d\n", name, *sum.(*int64))
		return true
	})
}

//go:noinline
func lookUp() { time.Sleep(25 * time.Millisecond) }

func naps() {
	go func() {
		for {
			nap()
		}
	}()
	start := time.Now()
	for i := 0; i < 24; i++ {
		lookUp()
	}
	fmt.Printf("lookUp=%d\n", time.Since(start))
}

var kept [][]byte

//go:noinline
func keep() { kept = append(kept, make([]byte, 4<<20)) }

func heap() {
	time.Sleep(phase / 3)
	for i := 0; i < 16; i++ {
		keep()
	}
	for i := 0; i < 16<<10; i++ {
		litter()
	}
	runtime.GC()
	time.Sleep(phase / 3)
	fmt.Printf("keep=%d litter=%d\n", len(kept)<<22, 1<<30)
}

// With asyncpreemptoff=1 the runtime sends no signal of its own.
func unnoticed() {
	interrupted, signals := 0, make(chan os.Signal, 1000)
	work := func() {
		for start := cpuTime(); cpuTime()-start < phase/2; {
			for i := 0; i < 4; i++ {
				compute()
			}
			if syscall.Nanosleep(&syscall.Timespec{Nsec: 1000}, nil) != nil {
				interrupted++
			}
		}
	}
	runtime.LockOSThread()
	work()
	signal.Notify(signals)
	work()
	fmt.Printf("interrupted=%d signals=%d\n", interrupted, len(signals))
}

func serve() {
	request := make(chan os.Signal, 1)
	signal.Notify(request, syscall.SIGUSR1)
	runtime.LockOSThread()
	go receive(nil)
	time.Sleep(phase / 10)
	fmt.Println("ready")
	<-request
	useCPU("compute", compute)
	time.Sleep(phase / 10)
}

func main() {
	map[string]func(){"cpu": cpu, "waits": waits, "naps": naps, "heap": heap, "unnoticed": unnoticed, "serve": serve}[os.Args[1]]()
}
