package main

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

func mutexAlone(count int) (total int) {
	var lock sync.Mutex
	for range count {
		lock.Lock()
		total++
		lock.Unlock()
	}
	return
}

func mutexShared(count int, waitsInside bool) (total int) {
	var lock sync.Mutex
	sumOf(4, func() int {
		for range count / 4 {
			lock.Lock()
			if waitsInside {
				runtime.Gosched()
			}
			total++
			lock.Unlock()
		}
		return 0
	})
	return
}

func readLockAlone(count int) (total int) {
	var lock sync.RWMutex
	for range count {
		lock.RLock()
		total++
		lock.RUnlock()
	}
	return
}

func readMostly(count int) int {
	var lock sync.RWMutex
	version := 1
	return sumOf(4, func() (done int) {
		for i := range count / 4 {
			if i%100 == 0 {
				lock.Lock()
				version++
				done++
				lock.Unlock()
			} else {
				lock.RLock()
				if version > 0 {
					done++
				}
				lock.RUnlock()
			}
		}
		return
	})
}

func semaphoreAlone(count int) (total int) {
	permits := make(chan struct{}, 4)
	for range count {
		permits <- struct{}{}
		total++
		<-permits
	}
	return
}

func semaphoreShared(count int) int {
	permits := make(chan struct{}, 4)
	return sumOf(20, func() (done int) {
		for ; done < count/20; done++ {
			permits <- struct{}{}
			runtime.Gosched()
			<-permits
		}
		return
	})
}

func waitGroupAlone(count int) (done int) {
	var group sync.WaitGroup
	for ; done < count; done++ {
		group.Add(1)
		group.Done()
		group.Wait()
	}
	return
}

func waitGroupOfTen(count int) int {
	var ran atomic.Int64
	for range count / 10 {
		var group sync.WaitGroup
		for range 10 {
			group.Go(func() { ran.Add(1) })
		}
		group.Wait()
	}
	return int(ran.Load())
}

func eventAlreadySet(count int) (done int) {
	ready := make(chan struct{})
	close(ready)
	for ; done < count; done++ {
		<-ready
	}
	return
}

func eventTurns(count int) (turns int) {
	ping, pong := make(chan struct{}, 1), make(chan struct{}, 1)
	go func() {
		for range count {
			<-ping
			turns++
			pong <- struct{}{}
		}
	}()
	for range count {
		ping <- struct{}{}
		<-pong
	}
	return
}

func conditionTurns(count int) (turn int) {
	var lock sync.Mutex
	changed := sync.NewCond(&lock)
	play := func(side int) {
		for range count / 2 {
			lock.Lock()
			for turn%2 != side {
				changed.Wait()
			}
			turn++
			changed.Signal()
			lock.Unlock()
		}
	}
	var other sync.WaitGroup
	other.Go(func() { play(1) })
	play(0)
	other.Wait()
	return
}

func startAddingOne() (ping, pong chan int) {
	ping, pong = make(chan int), make(chan int)
	go func() {
		for value := range ping {
			pong <- value + 1
		}
	}()
	return
}

func channelRoundTrip(count int) (value int) {
	ping, pong := startAddingOne()
	for range count {
		ping <- value
		value = <-pong
	}
	return
}

func limitedRoundTrip(count int) (value int) {
	ping, pong := startAddingOne()
	for range count {
		ping <- value
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		select {
		case value = <-pong:
		case <-ctx.Done():
		}
		cancel()
	}
	return
}

func sendNumbers(to chan<- int, first, end int) {
	for i := first; i < end; i++ {
		to <- i
	}
}

func channelOfNumbers(count int) (sum int) {
	queue := make(chan int, 64)
	var consumer sync.WaitGroup
	consumer.Go(func() {
		for value := range queue {
			sum += value
		}
	})
	sendNumbers(queue, 0, count)
	close(queue)
	consumer.Wait()
	return
}

func channelOfStrings(count int) (bytes int) {
	queue := make(chan string, 64)
	var consumer sync.WaitGroup
	consumer.Go(func() {
		for text := range queue {
			bytes += len(text)
		}
	})
	text := strings.Repeat("x", 100)
	for range count {
		queue <- strings.Clone(text)
	}
	close(queue)
	consumer.Wait()
	return
}

func channelWithoutWaiting(count int) (sum int) {
	queue := make(chan int, 64)
	for i := range count {
		select {
		case queue <- i:
		default:
		}
		select {
		case value := <-queue:
			sum += value
		default:
		}
	}
	return
}

func newChannels(count int) (sum int) {
	for i := range count {
		queue := make(chan int, 16)
		queue <- i
		close(queue)
		sum += <-queue
	}
	return
}

func workerPool(count int) int {
	type job struct {
		value int
		reply chan int
	}
	jobs := make(chan job, 64)
	defer close(jobs)
	for range 4 {
		go func() {
			for next := range jobs {
				next.reply <- next.value + 1
			}
		}()
	}
	return sumOf(20, func() (value int) {
		for range count / 20 {
			reply := make(chan int, 1)
			jobs <- job{value, reply}
			value = <-reply
		}
		return
	})
}

func selectOfThree(count int) (sum int) {
	low, high, stop := make(chan int, 16), make(chan int, 16), make(chan struct{})
	go sendNumbers(low, 0, count/2)
	go sendNumbers(high, count/2, count)
	for range count {
		select {
		case value := <-low:
			sum += value
		case value := <-high:
			sum += value
		case <-stop:
		}
	}
	return
}

var syncCases = cases{
	"mutex":                    mutexAlone,
	"mutex_contended/brief":    func(count int) int { return mutexShared(count, false) },
	"mutex_contended/yielding": func(count int) int { return mutexShared(count, true) },
	"shared_mutex/alone":       readLockAlone,
	"shared_mutex/contended":   readMostly,
	"semaphore/alone":          semaphoreAlone,
	"semaphore/contended":      semaphoreShared,
	"wait_group/alone":         waitGroupAlone,
	"wait_group/ten":           waitGroupOfTen,
	"event/set":                eventAlreadySet,
	"event/turns":              eventTurns,
	"condition_variable":       conditionTurns,
	"channel_round_trip":       channelRoundTrip,
	"timeout_unused/waits":     limitedRoundTrip,
	"channel_buffered/numbers": channelOfNumbers,
	"channel_buffered/strings": channelOfStrings,
	"channel_buffered/try":     channelWithoutWaiting,
	"channel_new":              newChannels,
	"worker_pool":              workerPool,
	"select":                   selectOfThree,
}
