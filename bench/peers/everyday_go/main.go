// The everyday cases in Go, file for file as in bench/cases, whose main.cc gives the usage.
// In the form "thread" the case's own goroutine is locked to its thread.
package main

import (
	"fmt"
	"maps"
	"net"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

type cases = map[string]func(count int) int

var began time.Time
var cpuBefore time.Duration

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func restartClock() {
	cpuBefore, began = cpuTime(), time.Now()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// Runs each() in so many goroutines at once, and adds up their answers.
func sumOf(howMany int, each func() int) int {
	var all sync.WaitGroup
	var sum atomic.Int64
	for range howMany {
		all.Go(func() { sum.Add(int64(each())) })
	}
	all.Wait()
	return int(sum.Load())
}

func main() {
	name, form, number := os.Args[1], os.Args[2], os.Args[3]
	if form == "server" {
		servers[name](must(net.Listen("tcp", "127.0.0.1:"+number)))
		return
	}
	all := cases{}
	for _, some := range []cases{syncCases, taskCases, pipelineCases, fileCases, streamCases, httpCases} {
		maps.Copy(all, some)
	}
	count := must(strconv.Atoi(number))
	ended := make(chan struct{})
	// Not the main goroutine, whose thread is special while it is locked.
	go func() {
		if form == "thread" {
			runtime.LockOSThread()
		}
		restartClock()
		answer := all[name](count)
		fmt.Println(answer, time.Since(began).Seconds(), (cpuTime() - cpuBefore).Seconds())
		close(ended)
	}()
	<-ended
}
