// Prints its own stack and goes to sleep in it, as sleeper.c does.
package main

import (
	"fmt"
	"runtime"
	"syscall"
)

//go:noinline
func descend(depth int) {
	if depth > 0 {
		descend(depth - 1)
		return
	}

	frames := make([]uintptr, 64)
	for _, frame := range frames[:runtime.Callers(2, frames)] {
		fmt.Printf("%#x ", frame)
	}
	fmt.Println("asleep")
	for {
		syscall.Syscall6(syscall.SYS_PPOLL, 0, 0, 0, 0, 0, 0)
	}
}

func main() {
	descend(3)
}
