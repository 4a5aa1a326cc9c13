// The yardstick's workloads on Go's runtime. usage: GOMAXPROCS=N peer_go WORKLOAD [PORT]
package main

import (
	"fmt"
	"iter"
	"net"
	"net/http"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const million = 1_000_000

func switching() int64 {
	next, _ := iter.Pull(func(yield func(int64) bool) {
		for yield(1) {
		}
	})
	var sum int64
	for range 10 * million {
		one, _ := next()
		sum += one
	}
	return sum
}

func spawn() int64 {
	var all sync.WaitGroup
	var ran atomic.Int64
	for range million {
		all.Go(func() { ran.Add(1) })
	}
	all.Wait()
	return ran.Load()
}

func skynet(first, size int64) int64 {
	if size == 1 {
		return first
	}
	var all sync.WaitGroup
	var parts [10]int64
	for i := range int64(10) {
		all.Go(func() { parts[i] = skynet(first+i*size/10, size/10) })
	}
	all.Wait()
	var sum int64
	for _, part := range parts {
		sum += part
	}
	return sum
}

func fib(n int64) int64 {
	if n < 2 {
		return n
	}
	var forked sync.WaitGroup
	var a int64
	forked.Go(func() { a = fib(n - 1) })
	b := fib(n - 2)
	forked.Wait()
	return a + b
}

func pingpong() int64 {
	ping, pong := make(chan int64), make(chan int64)
	go func() {
		for v := range ping {
			pong <- v + 1
		}
	}()
	var v int64
	for range million {
		ping <- v
		v = <-pong
	}
	return v
}

func mpmc() int64 {
	queue := make(chan int64, 1024)
	var producers, consumers sync.WaitGroup
	var total atomic.Int64
	for range 4 {
		producers.Go(func() {
			for i := range int64(million) {
				queue <- i
			}
		})
		consumers.Go(func() {
			var sum int64
			for v := range queue {
				sum += v
			}
			total.Add(sum)
		})
	}
	producers.Wait()
	close(queue)
	consumers.Wait()
	return total.Load()
}

func yield() int64 {
	var all sync.WaitGroup
	var total atomic.Int64
	for range 100 {
		all.Go(func() {
			for range 100_000 {
				runtime.Gosched()
			}
			total.Add(100_000)
		})
	}
	all.Wait()
	return total.Load()
}

func timeout() int64 {
	ping, pong := make(chan int64), make(chan int64)
	go func() {
		for v := range ping {
			pong <- v + 1
		}
	}()
	var v int64
	deadline := time.NewTimer(time.Minute)
	for range million {
		ping <- v
		deadline.Reset(time.Minute)
		select {
		case v = <-pong:
		case <-deadline.C:
		}
		deadline.Stop()
	}
	return v
}

func parked() int64 {
	gate := make(chan struct{})
	var arrived, left sync.WaitGroup
	var ran atomic.Int64
	arrived.Add(million)
	for range million {
		left.Go(func() { arrived.Done(); <-gate; ran.Add(1) })
	}
	arrived.Wait()
	close(gate)
	left.Wait()
	return ran.Load()
}

func echo(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			panic(err)
		}
		go func() {
			defer conn.Close()
			buffer := make([]byte, 4096)
			for {
				n, err := conn.Read(buffer)
				if err != nil {
					return
				}
				conn.Write(buffer[:n])
			}
		}()
	}
}

// Echo, while ten times a second a goroutine holds its thread for 50 ms.
func echoBeside(stall func()) func(net.Listener) {
	return func(listener net.Listener) {
		go echo(listener)
		for {
			time.Sleep(100 * time.Millisecond)
			go stall()
		}
	}
}

func sleepInKernel() {
	left := syscall.NsecToTimespec(int64(50 * time.Millisecond))
	for syscall.Nanosleep(&left, &left) == syscall.EINTR {
	}
}

func spin() {
	for end := time.Now().Add(50 * time.Millisecond); time.Now().Before(end); {
	}
}

func hello(listener net.Listener) {
	body := []byte("Hello, World!")
	http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		w.Write(body)
	}))
}

func main() {
	if serve, ok := map[string]func(net.Listener){
		"echo": echo, "http": hello,
		"latency_sleep": echoBeside(sleepInKernel), "latency_spin": echoBeside(spin),
	}[os.Args[1]]; ok {
		listener, err := net.Listen("tcp", "127.0.0.1:"+os.Args[2])
		if err != nil {
			panic(err)
		}
		serve(listener)
	}
	workload, ok := map[string]func() int64{
		"switch": switching, "spawn": spawn, "pingpong": pingpong, "mpmc": mpmc, "yield": yield,
		"timeout": timeout, "parked": parked,
		"skynet": func() int64 { return skynet(0, million) },
		"fib":    func() int64 { return fib(30) },
	}[os.Args[1]]
	if !ok {
		os.Exit(3)
	}
	start := time.Now()
	answer := workload()
	fmt.Println(answer, time.Since(start).Seconds())
}
