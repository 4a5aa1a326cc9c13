package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

//go:noinline
func successor(value int) int { return value + 1 }

func call(count int) (value int) {
	for range count {
		value = successor(value)
	}
	return
}

func goJoin(count int) (value int) {
	var child sync.WaitGroup
	for range count {
		child.Go(func() { value = successor(value) })
		child.Wait()
	}
	return
}

func oneAfterAWait() int {
	runtime.Gosched()
	return 1
}

func allOfThree(count int) (sum int) {
	for range count {
		var all sync.WaitGroup
		var parts [3]int
		for i := range parts {
			all.Go(func() { parts[i] = oneAfterAWait() })
		}
		all.Wait()
		sum += parts[0] + parts[1] + parts[2]
	}
	return
}

// Waits, `depth` calls down, until it is cancelled.
func waitForEver(ctx context.Context, depth int, never <-chan struct{}) error {
	if depth > 1 {
		return waitForEver(ctx, depth-1, never)
	}
	select {
	case <-never:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func anyOfTwo(count int) (sum int) {
	never := make(chan struct{})
	for range count {
		ctx, cancel := context.WithCancel(context.Background())
		var both sync.WaitGroup
		both.Go(func() { waitForEver(ctx, 1, never); cancel() })
		both.Go(func() { sum += oneAfterAWait(); cancel() })
		both.Wait()
	}
	return
}

func scopeOfHundred(count int) int {
	var ran atomic.Int64
	for range count / 100 {
		var children sync.WaitGroup
		for range 100 {
			children.Go(func() { ran.Add(int64(oneAfterAWait())) })
		}
		children.Wait()
	}
	return int(ran.Load())
}

func bursts(count int) (passed int) {
	for range count / 1000 {
		var arrived sync.WaitGroup
		arrived.Add(1000)
		passed += sumOf(1000, func() int {
			arrived.Done()
			arrived.Wait()
			return 1
		})
	}
	return
}

func cancelThousand(count int) int {
	var ended atomic.Int64
	never := make(chan struct{})
	for range count / 1000 {
		ctx, cancel := context.WithCancel(context.Background())
		var arrived, children sync.WaitGroup
		arrived.Add(1000)
		for range 1000 {
			children.Go(func() {
				defer ended.Add(1)
				arrived.Done()
				waitForEver(ctx, 1, never)
			})
		}
		arrived.Wait()
		cancel()
		children.Wait()
	}
	return int(ended.Load())
}

func failBelow(depth, id int) (int, error) {
	if depth == 1 {
		return 0, fmt.Errorf("no record %d", id)
	}
	value, err := failBelow(depth-1, id)
	if err != nil {
		return 0, err
	}
	return value + 1, nil
}

func catchErrors(count int) (caught int) {
	for i := range count {
		if _, err := failBelow(3, i); err != nil {
			caught++
		}
	}
	return
}

// What golang.org/x/sync/errgroup does.
func errorInGroup(count int) (failed int) {
	never := make(chan struct{})
	for i := range count {
		ctx, cancel := context.WithCancelCause(context.Background())
		var group sync.WaitGroup
		group.Go(func() { cancel(waitForEver(ctx, 1, never)) })
		group.Go(func() { cancel(waitForEver(ctx, 1, never)) })
		group.Go(func() { _, err := failBelow(1, i); cancel(err) })
		group.Wait()
		if context.Cause(ctx) != context.Canceled {
			failed++
		}
	}
	return
}

type requestNumber struct{}

//go:noinline
func withNumber(number int) context.Context {
	return context.WithValue(context.Background(), requestNumber{}, number)
}

func readLocal(count int) (sum int) {
	ctx := withNumber(1)
	for range count {
		sum += ctx.Value(requestNumber{}).(int)
	}
	return
}

func inheritLocal(count int) (sum int) {
	var child sync.WaitGroup
	for i := range count {
		ctx := withNumber(i)
		child.Go(func() { sum += ctx.Value(requestNumber{}).(int) })
		child.Wait()
	}
	return
}

func sleepAlone(count int) (slept int) {
	for ; slept < count; slept++ {
		time.Sleep(time.Millisecond)
	}
	return
}

func sleepInCrowd(count int) int {
	return sumOf(1000, func() int { return sleepAlone(count / 1000) })
}

func tickInCrowd(count int) int {
	return sumOf(1000, func() (ticks int) {
		every := time.NewTicker(time.Millisecond)
		defer every.Stop()
		for ; ticks < count/1000; ticks++ {
			<-every.C
		}
		return
	})
}

func timeoutsThatFire(count int) int {
	return sumOf(1000, func() (fired int) {
		never := make(chan struct{})
		for range count / 1000 {
			ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
			if errors.Is(waitForEver(ctx, 3, never), context.DeadlineExceeded) {
				fired++
			}
			cancel()
		}
		return
	})
}

func timeoutsAroundReadyWork(count int) (value int) {
	for range count {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		if ctx.Err() == nil {
			value = successor(value)
		}
		cancel()
	}
	return
}

// Syscall, unlike RawSyscall, tells the scheduler that the call may block.
func shortCalls(count int) (done int) {
	for range count {
		if _, _, errno := syscall.Syscall(syscall.SYS_GETPPID, 0, 0, 0); errno == 0 {
			done++
		}
	}
	return
}

func shortCallsBesideListener(count int) int {
	listener := listen()
	defer listener.Close()
	go listener.Accept()
	time.Sleep(time.Millisecond)
	restartClock()
	return shortCalls(count)
}

func longCalls(count int) int {
	return sumOf(20, func() (done int) {
		for ; done < count/20; done++ {
			left := syscall.NsecToTimespec(int64(time.Millisecond))
			for syscall.Nanosleep(&left, &left) == syscall.EINTR {
			}
		}
		return
	})
}

var taskCases = cases{
	"call":                    call,
	"go_join":                 goJoin,
	"fiber_burst":             bursts,
	"when_all":                allOfThree,
	"when_any":                anyOfTwo,
	"scope":                   scopeOfHundred,
	"cancel":                  cancelThousand,
	"error/caught":            catchErrors,
	"error/in_group":          errorInGroup,
	"task_local/get":          readLocal,
	"task_local/inherit":      inheritLocal,
	"sleep/alone":             sleepAlone,
	"sleep/crowd":             sleepInCrowd,
	"ticker":                  tickInCrowd,
	"timeout_fires":           timeoutsThatFire,
	"timeout_unused/ready":    timeoutsAroundReadyWork,
	"blocking_short/alone":    shortCalls,
	"blocking_short/listener": shortCallsBesideListener,
	"blocking_long":           longCalls,
}
