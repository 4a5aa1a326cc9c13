// A sequence is an iter.Seq, which may also wait, and a concurrent stage is a goroutine.
package main

import (
	"iter"
	"sync"
	"time"
)

//go:noinline
func between(first, end int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := first; i < end && yield(i); i++ {
		}
	}
}

func byHalves(first, end int, yield func(int) bool) bool {
	if end-first == 1 {
		return yield(first)
	}
	return byHalves(first, (first+end)/2, yield) && byHalves((first+end)/2, end, yield)
}

func total(items iter.Seq[int]) (sum int) {
	for item := range items {
		sum += item
	}
	return
}

func loopOver(count int) int { return total(between(0, count)) }

func pullFrom(count int) (sum int) {
	next, stop := iter.Pull(between(0, count))
	defer stop()
	for item, ok := next(); ok; item, ok = next() {
		sum += item
	}
	return
}

func shortGenerators(count int) (sum int) {
	for i := 0; i < count; i += 4 {
		sum += total(between(i, i+4))
	}
	return
}

func walkTrees(count int) (sum int) {
	for i := 0; i < count; i += 1000 {
		sum += total(func(yield func(int) bool) { byHalves(i, i+1000, yield) })
	}
	return
}

func mapped[T any](items iter.Seq[T], f func(T) int) iter.Seq[int] {
	return func(yield func(int) bool) {
		items(func(item T) bool { return yield(f(item)) })
	}
}

func filtered(items iter.Seq[int], keep func(int) bool) iter.Seq[int] {
	return func(yield func(int) bool) {
		items(func(item int) bool { return !keep(item) || yield(item) })
	}
}

func stages(count int) int {
	triples := mapped(between(0, count), func(item int) int { return item * 3 })
	return total(filtered(triples, func(item int) bool { return item%2 == 0 }))
}

func addUp(items []int) (sum int) {
	for _, item := range items {
		sum += item
	}
	return
}

func chunks(items iter.Seq[int], size int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		chunk := make([]int, 0, size)
		for item := range items {
			if chunk = append(chunk, item); len(chunk) == size {
				if !yield(chunk) {
					return
				}
				chunk = make([]int, 0, size)
			}
		}
		if len(chunk) > 0 {
			yield(chunk)
		}
	}
}

func chunked(count int) int { return total(mapped(chunks(between(0, count), 100), addUp)) }

// Feeds one channel from each source, and closes it after the last.
func feed(capacity int, sources ...iter.Seq[int]) <-chan int {
	queue := make(chan int, capacity)
	var all sync.WaitGroup
	for _, source := range sources {
		all.Go(func() {
			for item := range source {
				queue <- item
			}
		})
	}
	go func() { all.Wait(); close(queue) }()
	return queue
}

func drain(queue <-chan int) (sum int) {
	for item := range queue {
		sum += item
	}
	return
}

func buffered(count int) int { return drain(feed(64, between(0, count))) }

func merged(count int) int {
	return drain(feed(64, between(0, count/2), between(count/2, count)))
}

func batched(count int) (sum int) {
	queue := feed(100, between(0, count))
	delay := time.NewTimer(time.Hour)
	for first := range queue {
		batch := append(make([]int, 0, 100), first)
		delay.Reset(50 * time.Millisecond)
		for open := true; open && len(batch) < 100; {
			var item int
			select {
			case item, open = <-queue:
				if open {
					batch = append(batch, item)
				}
			case <-delay.C:
				open = false
			}
		}
		sum += addUp(batch)
	}
	return
}

func churn(item, rounds int) int {
	state := uint64(item) | 1
	for range rounds {
		state *= state + 2
	}
	if state == 0 {
		return 0
	}
	return item
}

// Eight at once, with the results in order.
func mappedInParallel(count, rounds int) (sum int) {
	results := make(chan chan int, 7)
	go func() {
		for item := range between(0, count) {
			result := make(chan int, 1)
			results <- result
			go func() { result <- churn(item, rounds) }()
		}
		close(results)
	}()
	for result := range results {
		sum += <-result
	}
	return
}

var pipelineCases = cases{
	"generator/loop":      loopOver,
	"generator/next":      pullFrom,
	"generator/short":     shortGenerators,
	"generator/recursive": walkTrees,
	"greenlet_generator":  pullFrom,
	"async_generator":     loopOver,
	"stages/pure":         stages,
	"stages/async":        stages,
	"stages/chunk":        chunked,
	"buffer":              buffered,
	"batch":               batched,
	"merge":               merged,
	"parallel_map/cheap":  func(count int) int { return mappedInParallel(count, 1) },
	"parallel_map/costly": func(count int) int { return mappedInParallel(count, 10_000) },
}
